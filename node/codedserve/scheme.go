package codedserve

import (
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/node/internal/coding"
)

// The schemes.
const (
	none      = "none"      // each query goes to one worker
	replicate = "replicate" // to two
	parity    = "parity"    // one more worker runs a parity model on the sum of K queries
	berrut    = "berrut"    // every worker gets a mix of K queries
)

// scheme is how queries are spread over workers.
type scheme struct {
	Name                  string
	K, Stragglers, Errors int
	// Window is how long a group may take to fill, and Grace how long an estimate waits for something better.
	Window, Grace time.Duration
}

// Workers returns how many the scheme needs.
func (s scheme) Workers() int {
	switch s.Name {
	case replicate:
		return 2 * s.K
	case parity:
		return s.K + 1
	case berrut:
		return s.quorum() + s.Stragglers
	}
	return s.K
}

// estimates reports whether the scheme has a code, and so may give other answers than the model's own.
func (s scheme) estimates() bool { return s.Name == parity || s.Name == berrut }

// quorum returns how many answers a coded group is decoded from.
func (s scheme) quorum() int {
	if s.Errors > 0 {
		return 2 * (s.K + s.Errors)
	}
	return s.K
}

// coder is a scheme's arithmetic. Answers are indexed by worker, and nil where there is none.
type coder struct {
	scheme
	berrut *coding.Berrut
}

func newCoder(s scheme) coder {
	if s.Name == berrut {
		return coder{s, coding.NewBerrut(s.K, s.Workers())}
	}
	return coder{scheme: s}
}

// input returns what a worker gets for a full group.
func (c coder) input(worker int, queries [][]float32) []float32 {
	switch {
	case c.Name == berrut:
		return coding.Combine(c.berrut.Encoder(worker), queries)
	case worker < c.K:
		return queries[worker]
	}
	return coding.Combine(slices.Repeat([]float64{1}, c.K), queries)
}

// decode returns each query's logits and whether they are exact, given a quorum of answers.
func (c coder) decode(answers [][]float32) (logits [][]float32, exact []bool) {
	workers := slices.DeleteFunc(flat.Indices(len(answers)), func(i int) bool { return answers[i] == nil })
	if c.Name == berrut && c.Errors > 0 {
		workers = c.withoutSuspects(workers, answers)
	}
	used := make([][]float32, len(workers))
	for r, i := range workers {
		used[r] = answers[i]
	}
	for j := range c.K {
		switch {
		case c.Name == berrut:
			logits = append(logits, coding.Combine(c.berrut.Decoder(j, workers), used))
			exact = append(exact, slices.ContainsFunc(workers, func(i int) bool { return c.berrut.Coincide(j, i) }))
		case answers[j] != nil:
			logits = append(logits, answers[j])
			exact = append(exact, true)
		default: // the parity, which comes last, less the K−1 others
			weights := append(slices.Repeat([]float64{-1}, c.K-1), 1)
			logits = append(logits, coding.Combine(weights, used))
			exact = append(exact, false)
		}
	}
	return logits, exact
}

// withoutSuspects removes the workers whose answers are the likeliest to be wrong.
func (c coder) withoutSuspects(workers []int, answers [][]float32) []int {
	wide := make([][]float64, len(workers))
	for r, i := range workers {
		for _, v := range answers[i] {
			wide[r] = append(wide[r], float64(v))
		}
	}
	suspects, _ := c.berrut.Locate(workers, wide, c.Errors)
	for _, position := range slices.Backward(suspects) {
		workers = slices.Delete(workers, position, position+1)
	}
	return workers
}

// median returns the median of each value over the answers, which a minority cannot move far.
func median(answers [][]float32) []float32 {
	answers = slices.DeleteFunc(slices.Clone(answers), func(a []float32) bool { return a == nil })
	result := make([]float32, len(answers[0]))
	column := make([]float32, len(answers))
	for at := range result {
		for i, a := range answers {
			column[i] = a[at]
		}
		slices.Sort(column)
		result[at] = column[len(column)/2]
	}
	return result
}
