package study

import (
	"fmt"
	"math"
	"slices"
)

// Seeds are those that each cell runs with. The zero value stands for the config's own.
type Seeds struct {
	// Count is how many to count up from the config's. It is not used if there is a List.
	Count int
	List  []int64
}

// Len returns how many there are.
func (s Seeds) Len() int {
	if len(s.List) > 0 {
		return len(s.List)
	}
	return max(1, s.Count)
}

// At returns one of them, given the config's.
func (s Seeds) At(index int, configured int64) int64 {
	if len(s.List) > 0 {
		return s.List[index]
	}
	return configured + int64(index)
}

// Check refuses too few or too many, and a repeat. Errors call the seeds by the name.
func (s Seeds) Check(name string) error {
	if len(s.List) == 0 && (s.Count < 1 || s.Count > MaxRuns) {
		return fmt.Errorf("%s must be 1 to %d, not %d", name, MaxRuns, s.Count)
	}
	if len(s.List) > MaxRuns {
		return fmt.Errorf("%s: %w", name, ErrTooLarge)
	}
	for i, seed := range s.List {
		if slices.Contains(s.List[:i], seed) {
			return fmt.Errorf("%s lists %d twice, and a repeat is no new sample", name, seed)
		}
	}
	return nil
}

func readSeeds(v value) (Seeds, error) {
	var s Seeds
	count, isCount := v.raw.(int64)
	s.Count = int(max(math.MinInt32, min(count, math.MaxInt32)))
	for _, entry := range v.entries() {
		seed, isWhole := entry.raw.(int64)
		if !isWhole {
			return s, entry.errorf("a seed must be a whole number, not %.60s", entry.text())
		}
		s.List = append(s.List, seed)
	}
	if !isCount && len(s.List) == 0 {
		return s, v.errorf("seeds must be a list such as [1, 2, 3], or how many there are, not %.60s", v.text())
	}
	if err := s.Check("seeds"); err != nil {
		return s, v.errorf("%w", err)
	}
	return s, nil
}

// CheckAgainst refuses a cell that chooses the seed as well. Errors call the seeds by the name.
func (s Seeds) CheckAgainst(cell Cell, name string) error {
	a, chooses := cell.Find("seed")
	varies := slices.ContainsFunc(cell.Values, func(a Assignment) bool { return a.Key == "seed" })
	if chooses && len(s.List) > 0 || varies && s.Len() > 1 {
		return fmt.Errorf("%s and %s both choose the seed; use one of them", a.Place, name)
	}
	return nil
}
