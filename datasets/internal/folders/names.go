package folders

import (
	"regexp"
	"slices"
	"strings"
)

// role is the split that a folder's name speaks of.
type role int

const (
	noRole role = iota
	training
	testing
	validation
)

var (
	// wordPattern cuts a name at its punctuation, its capitals and its digits: seg_train, TrainingSet, test1.
	wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\d+|\p{Lo}+`)
	// roleWord is a word for a split, which may have a filler joined to it.
	roleWord = regexp.MustCompile(`^(train|test|val|dev|eval)(?:ing|id|idation|uation)?(?:set|data|dataset|images)?$`)
	// fillerWord says nothing about what the images show, as the rest of a class's name such as train_station does.
	fillerWord = regexp.MustCompile(`^(\d+|set|data|dataset|images?|imgs?|seg|split|dir|folder|files|samples)$`)

	roles = map[string]role{"train": training, "test": testing, "val": validation, "dev": validation, "eval": validation}
)

// splitName is a folder's name, taken apart.
type splitName struct {
	role role
	rest string // the words that are neither the role nor fillers
}

func parseName(name string) splitName {
	var parsed splitName
	for _, word := range wordPattern.FindAllString(name, -1) {
		word = strings.ToLower(word)
		if m := roleWord.FindStringSubmatch(word); m != nil && parsed.role == noRole {
			parsed.role = roles[m[1]]
		} else if !fillerWord.MatchString(word) {
			parsed.rest += word + " "
		}
	}
	return parsed
}

// namedSplits sorts folders by the roles in their names, the shortest name first. A name that has other words counts
// only if another role's has the same, as in asl_train and asl_test.
func namedSplits(folders []*Folder) map[role][]*Folder {
	present := map[splitName]bool{}
	for _, f := range folders {
		present[parseName(f.name)] = true
	}
	splits := map[role][]*Folder{}
	for _, f := range folders {
		name := parseName(f.name)
		hasPair := present[splitName{training, name.rest}] &&
			(present[splitName{testing, name.rest}] || present[splitName{validation, name.rest}])
		if name.role != noRole && (name.rest == "" || hasPair) {
			splits[name.role] = append(splits[name.role], f)
		}
	}
	for _, named := range splits {
		slices.SortStableFunc(named, func(a, b *Folder) int { return len(a.name) - len(b.name) })
	}
	return splits
}
