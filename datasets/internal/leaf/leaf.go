// Package leaf reads the JSON files of the LEAF benchmark, which list samples by user.
package leaf

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/text/textfile"
)

var errNotLEAF = errors.New(
	`this is not LEAF JSON, which is {"user_data": {"user": {"x": [[numbers], ...], "y": [labels]}, ...}}`)

// IsName reports whether a name is that of a JSON file, gzipped or not.
func IsName(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".json")
}

// Read joins one or more files. A user who is in several of them is one user.
func Read(f files.Folder, names []string, q raw.Request) (*raw.Samples, error) {
	samples := new(raw.Samples)
	if err := readFiles(f, names, numbersInto(samples, q)); err != nil {
		return nil, err
	}
	if samples.Len() == 0 {
		return nil, noSamples(f, names)
	}
	if samples.Width() == 28*28 { // FEMNIST stores its images flat
		samples.Shape = [3]int{1, 28, 28}
	}
	return samples, nil
}

func noSamples(f files.Folder, names []string) error {
	return fmt.Errorf("%s: no user has any samples", f.Join(names[0]))
}

// userReader decodes the samples of one user, which are the decoder's next value.
type userReader func(d *json.Decoder, user string) error

func readFiles(f files.Folder, names []string, readUser userReader) error {
	for _, name := range names {
		err := f.Read(name, func(body *bufio.Reader, size int64) error {
			return eachUser(limits.Expansion(body, size), readUser)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachUser decodes one user at a time, so that the text is never in memory whole.
func eachUser(body io.Reader, readUser userReader) error {
	d := json.NewDecoder(textfile.NewReader(body))
	d.UseNumber() // a float would merge labels beyond 2⁵³
	hasUsers := false
	err := eachMember(d, func(key string) error {
		if key != "user_data" {
			return d.Decode(new(json.RawMessage))
		}
		hasUsers = true
		return eachMember(d, func(user string) error {
			if err := readUser(d, user); err != nil {
				return fmt.Errorf("user %.40q: %w", user, files.CutShort(err))
			}
			return nil
		})
	})
	if err != nil {
		return files.CutShort(err)
	}
	_, err = d.Token() // this reaches the end, where gzip has its checksum
	_, strayText := errors.AsType[*json.SyntaxError](err)
	switch {
	case !hasUsers || err == nil || strayText:
		return errNotLEAF
	case errors.Is(err, io.EOF):
		return nil
	}
	return files.CutShort(err)
}

// eachMember reads an object. Visit must read the value of the key that it is given.
func eachMember(d *json.Decoder, visit func(key string) error) error {
	open, err := d.Token()
	if err != nil {
		return err
	}
	if open != json.Delim('{') {
		return errNotLEAF
	}
	for d.More() {
		token, err := d.Token()
		if key, ok := token.(string); ok {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	_, err = d.Token() // the closing brace
	return err
}

// value is a float that refuses null, which encoding/json would leave as 0.
type value float32

func (v *value) UnmarshalJSON(text []byte) error {
	x, err := strconv.ParseFloat(string(text), 32)
	if err != nil {
		return fmt.Errorf("x holds %.20s, which is not a number that fits 32 bits", text)
	}
	*v = value(x)
	return nil
}

// numbersInto reads samples that are lists of numbers.
func numbersInto(dst *raw.Samples, q raw.Request) userReader {
	return func(d *json.Decoder, user string) error { return addUser(dst, d, user, q) }
}

// addUser decodes the samples of one user. The first sample of all sets the shape.
func addUser(dst *raw.Samples, d *json.Decoder, user string, q raw.Request) error {
	var data struct {
		X [][]value
		Y []any
	}
	err := d.Decode(&data)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return errors.New("x must be a list of lists of numbers, and y a list of labels; " +
			"if x has the names of images, set data.images to their folder; LEAF sets of text need a Python learner")
	}
	if err != nil {
		return err
	}
	if len(data.X) != len(data.Y) {
		return fmt.Errorf("there are %d labels for %d samples", len(data.Y), len(data.X))
	}
	for i, x := range data.X {
		if dst.Len() == 0 {
			dst.Shape = [3]int{len(x), 1, 1}
		}
		label, isLabel := labelText(data.Y[i], q)
		switch {
		case !isLabel:
			return badLabel(i, data.Y[i])
		case len(x) == 0 || len(x) != dst.Width():
			return fmt.Errorf("sample %d has %d values, and the first has %d; all need the same number, above 0",
				i, len(x), dst.Width())
		case dst.Len() == limits.Samples || len(dst.Floats) > limits.Floats:
			return fmt.Errorf("the data is over the limit of %d samples or %s",
				limits.Samples, humanize.IBytes(limits.Bytes))
		}
		if err := dst.GrowFloats(len(x), 0); err != nil {
			return err
		}
		for _, v := range x {
			dst.Floats = append(dst.Floats, float32(v))
		}
		dst.Labels.Add(label)
		dst.Users.Add(user)
	}
	return nil
}

func badLabel(sample int, y any) error {
	return fmt.Errorf("sample %d has the label %.20s; labels are classes, so whole numbers or text; %s",
		sample, fmt.Sprint(y), raw.OfferRegression)
}

// labelText spells a JSON value as a label, and reports whether it is one: text, a whole number, or a target.
func labelText(y any, q raw.Request) (label string, ok bool) {
	switch y := y.(type) {
	case string:
		return y, true
	case json.Number:
		if q.Regression {
			return y.String(), true
		}
		if whole, err := y.Int64(); err == nil && !q.FirstRules {
			return strconv.FormatInt(whole, 10), true
		}
		number, _ := y.Float64() // one that is out of range is infinite, and so not whole
		return strconv.FormatInt(int64(number), 10), number == float64(int64(number))
	}
	return "", false
}
