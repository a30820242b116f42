package table

import (
	"maps"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// relabeller applies data.relabel to the labels of one file. Its entries match as listed classes do: in any case,
// and 2.0 as 2.
type relabeller struct {
	from *vocab.Vocabulary
	to   map[string]string
	used []bool // by code
}

func newRelabeller(to map[string]string) relabeller {
	return relabeller{from: vocab.New(slices.Sorted(maps.Keys(to))), to: to, used: make([]bool, len(to))}
}

// apply returns the label that a cell counts as.
func (r relabeller) apply(cell string) string {
	if len(r.to) == 0 {
		return cell
	}
	code, found := r.from.Find(cell)
	if !found {
		return cell
	}
	r.used[code] = true
	return r.to[r.from.Names[code]]
}

// unused returns the entries that no cell has matched.
func (r relabeller) unused() (labels []string) {
	for code, label := range r.from.Names {
		if !r.used[code] {
			labels = append(labels, label)
		}
	}
	return labels
}
