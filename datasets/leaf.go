package datasets

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/text/textfile"
)

var errNotLEAF = errors.New(`this is not LEAF JSON, which is {"user_data": {"user": {"x": [[numbers], ...], "y": [labels]}, ...}}`)

func isLEAFName(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".json")
}

// readLEAF joins files in the format of the LEAF benchmark.
func readLEAF(f folder, names []string) (*raw, error) {
	r := new(raw)
	for _, name := range names {
		err := f.read(name, func(body *bufio.Reader, size int64) error { return r.addLEAF(limitExpansion(body, size)) })
		if err != nil {
			return nil, err
		}
	}
	if r.len() == 0 {
		return nil, fmt.Errorf("%s: no user has any samples", f.join(names[0]))
	}
	if r.width() == 28*28 { // FEMNIST stores its images flat
		r.shape = [3]int{1, 28, 28}
	}
	return r, nil
}

// addLEAF decodes one user at a time, so that the text is never in memory whole.
func (r *raw) addLEAF(body io.Reader) error {
	d, found := json.NewDecoder(textfile.NewReader(body)), false
	err := eachMember(d, func(key string) error {
		if key != "user_data" {
			return d.Decode(new(json.RawMessage))
		}
		found = true
		return eachMember(d, func(user string) error {
			if err := r.addUser(d, user); err != nil {
				return fmt.Errorf("user %.40q: %w", user, cutShort(err))
			}
			return nil
		})
	})
	if err != nil {
		return cutShort(err)
	}
	if _, err := d.Token(); !found || !errors.Is(err, io.EOF) {
		return errNotLEAF
	}
	return nil
}

// eachMember reads an object. Visit must read the value of the key that it is given.
func eachMember(d *json.Decoder, visit func(key string) error) error {
	if open, err := d.Token(); err != nil {
		return err
	} else if open != json.Delim('{') {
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
	_, err := d.Token()
	return err
}

// leafValue is a float that refuses null, which encoding/json would leave as 0.
type leafValue float32

func (v *leafValue) UnmarshalJSON(text []byte) error {
	x, err := strconv.ParseFloat(string(text), 32)
	if err != nil {
		return fmt.Errorf("x holds %.20s, which is not a number that fits 32 bits", text)
	}
	*v = leafValue(x)
	return nil
}

func (r *raw) addUser(d *json.Decoder, user string) error {
	var data struct {
		X [][]leafValue
		Y []any
	}
	err := d.Decode(&data)
	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errors.New("x must be a list of lists of numbers, and y a list of labels; LEAF sets of text or of image names are not read")
	} else if err != nil {
		return err
	}
	if len(data.X) != len(data.Y) {
		return fmt.Errorf("there are %d labels for %d samples", len(data.Y), len(data.X))
	}
	for i, x := range data.X {
		if r.len() == 0 {
			r.shape = [3]int{len(x), 1, 1}
		}
		label, ok := data.Y[i].(string)
		if v, numeric := data.Y[i].(float64); numeric {
			label, ok = strconv.FormatInt(int64(v), 10), v == float64(int64(v))
		}
		switch {
		case !ok:
			return fmt.Errorf("sample %d has the label %.20s; labels are classes, so whole numbers or text", i, fmt.Sprint(data.Y[i]))
		case len(x) == 0 || len(x) != r.width():
			return fmt.Errorf("sample %d has %d values, and the first has %d; all need the same number, above 0", i, len(x), r.width())
		case r.len() == maxSamples || len(r.floats) > maxBytes/4:
			return fmt.Errorf("the data is over the limit of %d samples or %s", maxSamples, humanize.IBytes(maxBytes))
		}
		if err := r.growFloats(len(x), 0); err != nil {
			return err
		}
		for _, v := range x {
			r.floats = append(r.floats, float32(v))
		}
		r.labels.add(label)
		r.users.add(user)
	}
	return nil
}
