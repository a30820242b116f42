package python

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// description says what becomes of each tensor of a learner's model.
type description struct {
	Class string `json:"class"`
	// Shared make up the vector. Frozen are the same on every node. Private and Local stay with theirs:
	// the first because python.private names them, and the others because they cannot be averaged.
	Shared  []tensor `json:"shared"`
	Frozen  []tensor `json:"frozen"`
	Private []tensor `json:"private"`
	Local   []tensor `json:"local"`
	// Tied has the names that are another's for the same tensor.
	Tied []string `json:"tied"`
	// Unmatched has the patterns of python.private that name no tensor.
	Unmatched []string `json:"unmatched"`
	// Notes are for the user.
	Notes []string `json:"notes"`
}

type tensor struct {
	Name  string `json:"name"`
	Shape []int  `json:"shape"`
	// Buffer marks one that is measured and not trained.
	Buffer bool `json:"buffer"`
	// Digest is of a frozen one's type and content.
	Digest string `json:"digest"`
}

func (t tensor) size() int {
	size := 1
	for _, n := range t.Shape {
		size *= n
	}
	return size
}

func layOut(shared []tensor) (layout flat.Layout, err error) {
	for _, t := range shared {
		if _, err := layout.Add(t.Name, t.Shape, t.Buffer); err != nil {
			return layout, fmt.Errorf("%w; what is frozen or in python.private does not count", err)
		}
	}
	if layout.Parameters() == 0 {
		return layout, errors.New("it has no parameter that is neither frozen nor in python.private")
	}
	return layout, nil
}

// agree refuses two learners whose models could not be averaged, or would mean different things by one vector.
func agree(a, b *learner) error {
	if difference := firstDifference(a.model.Shared, b.model.Shared, a.name, b.name); difference != "" {
		return fmt.Errorf("the nodes' models differ in what they share: %s; "+
			"give them the same shapes, or name that tensor in python.private", difference)
	}
	if difference := firstDifference(a.model.Frozen, b.model.Frozen, a.name, b.name); difference != "" {
		return fmt.Errorf("the nodes' frozen parameters differ, and those are not sent: %s; "+
			"make them from node.seed or from one file, or name that tensor in python.private", difference)
	}
	return nil
}

// firstDifference words how two lists of tensors differ, or returns "" if they do not.
func firstDifference(ours, theirs []tensor, we, they string) string {
	for i := range max(len(ours), len(theirs)) {
		switch {
		case i < len(ours) && !has(theirs, i, ours[i].Name):
			return fmt.Sprintf("%s has %s, and %s does not", we, ours[i].Name, they)
		case i < len(theirs) && !has(ours, i, theirs[i].Name):
			return fmt.Sprintf("%s has %s, and %s does not", they, theirs[i].Name, we)
		}
		our, their := ours[i], theirs[i]
		switch {
		case our.Name != their.Name:
			return fmt.Sprintf("%s has %s where %s has %s", we, our.Name, they, their.Name)
		case !slices.Equal(our.Shape, their.Shape):
			return fmt.Sprintf("the shape of %s is %s on %s and %s on %s",
				our.Name, flat.Dimensions(our.Shape), we, flat.Dimensions(their.Shape), they)
		case our.Buffer != their.Buffer:
			return fmt.Sprintf("%s is a parameter on only one of %s and %s", our.Name, we, they)
		case our.Digest != their.Digest:
			return fmt.Sprintf("%s has other values on %s than on %s", our.Name, they, we)
		}
	}
	return ""
}

// has reports whether a list has a name. It looks at a likely place first.
func has(list []tensor, likely int, name string) bool {
	named := func(t tensor) bool { return t.Name == name }
	return likely < len(list) && named(list[likely]) || slices.ContainsFunc(list, named)
}

func fingerprint(tensors []tensor) string {
	hash := sha256.New()
	for _, t := range tensors {
		fmt.Fprintln(hash, t.Name, t.Shape, t.Buffer, t.Digest)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))[:mode.FingerprintLength]
}

// details returns a line for each kind of tensor that the model has.
func (d *description) details() (lines [][2]string) {
	add := func(heading, fate string, tensors []tensor) {
		var names []string
		values := 0
		for _, t := range tensors {
			names = append(names, t.Name)
			values += t.size()
		}
		if len(names) > 0 {
			lines = append(lines, [2]string{heading, fmt.Sprintf("%s values, %s: %s",
				humanize.Comma(int64(values)), fate, abridge(names))})
		}
	}
	isBuffer := func(t tensor) bool { return t.Buffer }
	isParameter := func(t tensor) bool { return !t.Buffer }
	add("shared", "trained and sent", slices.DeleteFunc(slices.Clone(d.Shared), isBuffer))
	add("buffers", "averaged whole", slices.DeleteFunc(slices.Clone(d.Shared), isParameter))
	add("frozen", "not sent, with the fingerprint "+fingerprint(d.Frozen), d.Frozen)
	add("private", "kept by each node", d.Private)
	add("local", "in buffers that each node keeps", d.Local)
	if len(d.Tied) > 0 {
		lines = append(lines, [2]string{"tied", "held once: " + abridge(d.Tied)})
	}
	return lines
}

// abridge lists names, but of very many only the first and the last, where a model's own layers tend to be.
func abridge(names []string) string {
	const each = 20
	if len(names) <= 2*each {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, (%d more), %s",
		strings.Join(names[:each], ", "), len(names)-2*each, strings.Join(names[len(names)-each:], ", "))
}
