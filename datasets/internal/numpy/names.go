package numpy

import (
	"cmp"
	"regexp"
)

// split is the part of a data set that an array's name puts it in.
type split int

const (
	unsplit split = iota
	training
	testing
	validation
	splits // how many there are
)

// pair names the arrays of a split's samples and of its labels. One that is not there is "".
type pair struct{ x, y string }

// pairs has the arrays of each split.
type pairs [splits]pair

// A name, in lower case, is a word for the content with a word for the split on either side, or with none:
// x_train, trainx, train_set_x, test_images, data, target. The groups are the split, x, y, and the split again.
const splitWord = `(train|test|val)(?:ing|id|idation)?(?:[-_. ]?set)?`

var (
	usualName = regexp.MustCompile(`^(?:` + splitWord + `[-_. /]?)?` +
		`(?:(xs?|images?|imgs?|data|features?|inputs?|samples)|(ys?|labels?|targets?))(?:[-_. /]?` + splitWord + `)?$`)
	firstName = regexp.MustCompile(`^[xy](_train|_test)?$`) // all that the first rules knew
)

// findPairs sorts names by split and content. Of two for one place, x and y win, and then the first.
func findPairs(names []string, firstRules bool) pairs {
	var found pairs
	for _, name := range names {
		m := usualName.FindStringSubmatch(name)
		if m == nil || firstRules && !firstName.MatchString(name) {
			continue
		}
		p := &found[splitOf(cmp.Or(m[1], m[4]))]
		place := &p.x
		if m[3] != "" {
			place = &p.y
		}
		if *place == "" || firstName.MatchString(name) {
			*place = name
		}
	}
	return found
}

func splitOf(word string) split {
	switch word {
	case "":
		return unsplit
	case "train":
		return training
	case "val":
		return validation
	}
	return testing
}

// training returns the arrays to train on: the first that have both halves, or else a half for the reader to refuse.
// An unsplit half is left alone, since "labels" may be the names of the classes.
func (p pairs) training() pair {
	switch {
	case p[training].isWhole():
		return p[training]
	case p[unsplit].isWhole():
		return p[unsplit]
	case p.testing().isWhole():
		return p[training]
	}
	return cmp.Or(p[training], p[unsplit])
}

// testing returns the arrays to test on. Test samples without labels, as competitions give them, are passed over.
func (p pairs) testing() pair {
	switch {
	case p[testing].y != "":
		return p[testing]
	case p[validation].isWhole():
		return p[validation]
	}
	return pair{}
}

func (p pair) isWhole() bool { return p.x != "" && p.y != "" }
