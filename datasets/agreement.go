package datasets

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// Agreement is what sites with private files have settled by pooling their totals. Agree makes it.
type Agreement struct {
	Schema Schema `json:"schema"`
	// ClassCounts has the training samples of all sites by class. It is empty for regression.
	ClassCounts []int `json:"class_counts,omitempty"`
	// Sites is indexed by site.
	Sites []SiteRecord `json:"sites"`
	// Notes are things that the users at all sites should know.
	Notes []string `json:"notes,omitempty"`
}

// SiteRecord is what an agreement keeps of one site. It is zero for a site that took no part.
type SiteRecord struct {
	// Samples counts its training samples.
	Samples int `json:"samples"`
	// Check is two bytes of a hash of them. That is enough for the site to notice that they have changed,
	// and far too little for another to confirm a guess at them.
	Check uint16 `json:"check"`
}

// UnmarshalJSON refuses an agreement that Agree cannot have made.
func (a *Agreement) UnmarshalJSON(text []byte) error {
	type plain Agreement // which lacks this method
	if err := json.Unmarshal(text, (*plain)(a)); err != nil {
		return err
	}
	return a.validate()
}

func (a *Agreement) validate() error {
	s := a.Schema
	outOfRange := func(count int) bool { return count < 0 }
	badRecord := func(r SiteRecord) bool { return r.Samples < 0 || r.Samples > limits.Samples }
	switch {
	case !s.validInputs():
		return errors.New("the agreed columns or scaling are out of range")
	case !s.validOutputs():
		return errors.New("the agreed classes or target scaling are out of range")
	case len(a.ClassCounts) != len(s.Labels) || slices.ContainsFunc(a.ClassCounts, outOfRange):
		return errors.New("the agreed counts do not fit the classes")
	case slices.ContainsFunc(a.Sites, badRecord) || len(a.Notes) > 2*maxListed:
		return errors.New("the agreed sample counts or notes are out of range")
	}
	return nil
}

func (s Schema) validInputs() bool {
	if _, err := limits.ArrayBytes(append([]int{1}, s.Shape[:]...), 4, limits.Bytes); err != nil {
		return false
	}
	width := 0
	for _, c := range s.Columns {
		width += max(1, len(c.Categories))
		if vocab.HasRepeats(c.Categories) {
			return false
		}
	}
	scaled := len(s.Columns) > 0 || len(s.Mean) > 0 || len(s.Std) > 0
	badDivisor := func(std float32) bool { return std <= 0 || raw.NotFinite(std) }
	switch {
	case len(s.Columns) > 0 && s.Shape != [3]int{width, 1, 1}:
		return false
	case scaled && (len(s.Mean) != s.Shape[0] || len(s.Std) != s.Shape[0]):
		return false
	}
	return !slices.ContainsFunc(s.Mean, raw.NotFinite) && !slices.ContainsFunc(s.Std, badDivisor)
}

func (s Schema) validOutputs() bool {
	if s.Target != nil {
		return s.Target.valid() && len(s.Labels) == 0 && len(s.Classes) == 0
	}
	n := len(s.Labels)
	return n >= 2 && n <= limits.Classes && len(s.Classes) == n && !vocab.HasRepeats(s.Labels)
}
