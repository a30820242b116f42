package sharing

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/branchless"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing/internal/scratch"
	"github.com/starling-learn/starling/sharing/internal/wavelet"
)

var (
	// alphasKey lists the shares that each round's alpha is drawn from.
	alphasKey = Key{Name: "alphas", Default: []float64{0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 1}, Range: "(0,1]"}
	// accumulateKey says which changes an entry's residual gathers while the entry is not sent.
	accumulateKey = Key{Name: "accumulate", Default: "all", Choices: []string{"none", "training", "all"}}
	// selectKey says what entries are ranked by.
	selectKey = Key{Name: "select", Default: "change", Choices: []string{"change", "magnitude"}}
	// fullAboveKey is the alpha from which everything is sent.
	fullAboveKey = Key{Name: "full_above", Default: 1.0, Range: "(0,∞)"}
	// lowerBoundKey is the share of rounds below which an entry counts as starved.
	lowerBoundKey = Key{Name: "lower_bound", Default: 0.0, Range: "[0,1]"}
	// waveletKey and levelKey choose the transform.
	waveletKey = Key{Name: "wavelet", Default: "haar", Choices: wavelet.Names()}
	levelKey   = Key{Name: "level", Default: int64(4), Range: fmt.Sprintf("[1,%d]", wavelet.MaxLevel)}
)

// The top-k family is one algorithm. Its members differ only in their keys: a part of the algorithm
// whose key a member lacks is turned off.
func init() {
	member := func(name string, keys ...Key) Definition {
		keys = append(keys, averagingKey, accumulateKey, selectKey)
		return Definition{Name: name, Keys: keys, Plan: func(s Setup) (Plan, error) { return planTopK(s, keys) }}
	}
	register(20, member("topk", alphaKey, fullAboveKey))
	register(30, member("lowerbound", alphaKey, fullAboveKey, lowerBoundKey.withDefault(0.1)))
	register(40, member("wavelet", alphaKey, fullAboveKey, lowerBoundKey, waveletKey, levelKey))
	register(50, member("jwins", alphasKey, fullAboveKey.withDefault(0.5), waveletKey.withDefault("sym2"), levelKey))
}

// topKRule is the settings of a member of the family. All nodes share one, and none changes it.
type topKRule struct {
	transform   *wavelet.Transform
	level       int       // of the transform, which at 0 is the identity
	alphas      []float64 // never empty
	fullAbove   float64
	lowerBound  float64 // 0 for none
	accumulate  string
	byMagnitude bool
	plainMean   bool
}

// newTopKRule reads the settings of the member with the given keys. It goes by those, and not by the
// options that are present, because a wrapper may add options of its own under any name.
func newTopKRule(s Setup, keys []Key) (*topKRule, error) {
	has := func(k Key) bool { return slices.ContainsFunc(keys, func(own Key) bool { return own.Name == k.Name }) }
	r := &topKRule{
		fullAbove:   s.number(fullAboveKey),
		accumulate:  s.text(accumulateKey),
		byMagnitude: s.text(selectKey) == "magnitude",
		plainMean:   takesPlainMean(s),
	}
	if has(alphasKey) {
		r.alphas = s.Options[alphasKey.Name].([]float64)
	} else {
		r.alphas = []float64{s.number(alphaKey)}
	}
	if len(r.alphas) == 0 {
		return nil, &KeyError{alphasKey.Name, "needs at least one value"}
	}
	if has(lowerBoundKey) {
		r.lowerBound = s.number(lowerBoundKey)
	}
	filter := "haar" // any will do at level 0
	if has(waveletKey) {
		filter = s.text(waveletKey)
		r.level = int(s.Options[levelKey.Name].(int64))
	}
	var err error
	r.transform, err = wavelet.New(filter, r.level, len(s.Initial))
	return r, err
}

func planTopK(s Setup, keys []Key) (Plan, error) {
	rule, err := newTopKRule(s, keys)
	if err != nil {
		return Plan{}, err
	}
	n := rule.transform.Len()
	plan := Plan{New: rule.newNode, State: 8 * n, Scratch: 20 * n, ChoosesIndices: true, LowerBound: rule.lowerBound}
	plan.IgnoresWeights = rule.plainMean
	plan.IndexBytes = sparse.IndexBytes
	for _, alpha := range rule.alphas {
		k := n
		if alpha < rule.fullAbove {
			k = portion(alpha*(1+rule.lowerBound), n)
		}
		plan.Payload += sparse.EncodedSize(k, n) / len(rule.alphas)
	}
	if rule.lowerBound > 0 {
		plan.State += 4 * n
	}
	if rule.level > 0 {
		plan.Parts = nameBands(rule.transform.Bands())
	}
	return plan, nil
}

// nameBands names the bands of a wavelet transform, in which detail 1 is the finest.
func nameBands(sizes []int) []Tensor {
	bands := make([]Tensor, len(sizes))
	offset := 0
	for i, size := range sizes {
		bands[i] = Tensor{Name: fmt.Sprint("detail ", len(sizes)-i), Shape: []int{size}, Offset: offset, Size: size}
		offset += size
	}
	bands[0].Name = "approximation"
	return bands
}

// topK sends the coefficients of T(x) that have changed most, where T is a wavelet transform or the
// identity. It sends their values and not their changes, so no message builds on another, and a loss or
// a new neighbour needs no repair. Change that is not sent gathers in a residual until its turn comes.
type topK struct {
	*topKRule
	setup Setup

	// T is linear, so T(x − p) is T(x) − previous, which saves transforming twice.
	previous []float32 // the coefficients after the last merge
	residual []float32 // change that has not been shared yet
	counts   []int32   // how often each index was shared; kept only for the lower bound
}

// The uses of the scratch vectors.
const (
	coefficientsVector = iota
	resultVector       // the scores in Share, and the average in Merge
	temporaryVector    // needed only within one step
)

func (r *topKRule) newNode(s Setup) (Strategy, error) {
	n := r.transform.Len()
	t := &topK{topKRule: r, setup: s, previous: make([]float32, n), residual: make([]float32, n)}
	if r.lowerBound > 0 {
		t.counts = make([]int32, n)
	}
	space := scratch.Get()
	defer scratch.Put(space)
	copy(t.previous, t.coefficients(space, s.Initial))
	return t, nil
}

// coefficients returns T(x), in the scratch space or in x itself.
func (t *topK) coefficients(space *scratch.Space, x []float32) []float32 {
	if t.level == 0 {
		return x
	}
	c := space.Vector(coefficientsVector, t.transform.Len())
	t.transform.Forward(c, x, space.Vector(temporaryVector, t.transform.ScratchLen()))
	return c
}

func (t *topK) Share(dst []byte, round int, x []float32) ([]byte, error) {
	space := scratch.Get()
	defer scratch.Put(space)
	c := t.coefficients(space, x)
	scores := t.score(space, c)
	selected := t.choose(space, round, scores)
	t.setup.Observe(selected, scores)
	for _, index := range selected {
		t.residual[index] = 0
	}
	if t.counts != nil {
		for _, index := range selected {
			t.counts[index]++
		}
	}
	return sparse.Append(dst, c, selected), nil
}

// score returns what the coefficients c are ranked by: the residual plus this round's training, or c
// itself. If training accumulates, the sum is made in the residual, and so stays there.
func (t *topK) score(space *scratch.Space, c []float32) []float32 {
	scores := t.residual
	if t.accumulate != "training" {
		scores = space.Vector(resultVector, len(c))
		copy(scores, t.residual)
	}
	kernel.AddDifference(scores, c, t.previous, 1)
	if t.byMagnitude {
		return c
	}
	return scores
}

// choose returns the indices to send, in rising order.
func (t *topK) choose(space *scratch.Space, round int, scores []float32) []int32 {
	n := len(scores)
	source := rng.New(t.setup.Seed, "alpha", t.setup.Node, round)
	alpha := t.alphas[source.IntN(len(t.alphas))]
	if alpha >= t.fullAbove {
		return sparse.All(space.List(0, n), n)
	}
	selected := space.Selector.TopK(space.List(0, n), scores, portion(alpha, n))
	if t.lowerBound > 0 && float64(round) > 1/t.lowerBound {
		starved := t.starved(space.List(1, n), selected, round)
		budget := int(math.RoundToEven(t.lowerBound * alpha * float64(n)))
		selected = union(selected, t.sample(starved, budget, round))
	}
	return selected
}

// starved returns, in room, the indices that are not selected and were shared less than the bound asks.
func (t *topK) starved(room, selected []int32, round int) []int32 {
	// The counts of the selected are raised past any bound meanwhile, which leaves one test an index.
	const raise = 1 << 30
	for _, index := range selected {
		t.counts[index] += raise
	}
	bound := uint32(math.Ceil(float64(round) * t.lowerBound))
	n := 0
	for index, count := range t.counts {
		room[n] = int32(index)
		n += branchless.Less(uint32(count), bound)
	}
	for _, index := range selected {
		t.counts[index] -= raise
	}
	return room[:n]
}

// sample returns up to k of the indices, drawn by the first k steps of a Fisher-Yates shuffle and sorted.
func (t *topK) sample(indices []int32, k, round int) []int32 {
	source := rng.New(t.setup.Seed, "lower bound", t.setup.Node, round)
	k = min(k, len(indices))
	for i := range k {
		j := i + source.IntN(len(indices)-i)
		indices[i], indices[j] = indices[j], indices[i]
	}
	slices.Sort(indices[:k])
	return indices[:k]
}

// union merges rising lists that share no index, in a's memory. It fills that from the back, so no entry
// of a is overwritten before it has moved.
func union(a, b []int32) []int32 {
	merged := append(a, b...)
	i := len(a) - 1
	for j := len(b) - 1; j >= 0; j-- {
		for i >= 0 && merged[i] > b[j] {
			merged[i+j+1] = merged[i]
			i--
		}
		merged[i+j+1] = b[j]
	}
	return merged
}

func (t *topK) Merge(_ int, x []float32, received []Message) error {
	space := scratch.Get()
	defer scratch.Put(space)
	n := t.transform.Len()
	entries := space.Entries(len(received))
	for j, m := range received {
		if err := entries[j].Decode(m.Payload, n); err != nil {
			return &MessageError{From: m.From, Err: err}
		}
	}

	own := t.coefficients(space, x)
	merged := space.Vector(resultVector, n)
	if t.plainMean {
		meanOfEntries(merged, own, space.Vector(temporaryVector, n), entries)
	} else {
		weighEntries(merged, own, entries, received)
	}
	t.transform.Inverse(x, merged, space.Vector(temporaryVector, t.transform.ScratchLen()))

	// T(x) is not quite merged, as there are more coefficients than parameters.
	c := t.coefficients(space, x)
	if t.accumulate == "all" {
		kernel.AddDifference(t.residual, c, t.previous, 1)
	}
	copy(t.previous, c)
	return nil
}

func (t *topK) Save(w io.Writer) error { return fields.Write(w, t.previous, t.residual, t.counts) }

func (t *topK) Restore(r io.Reader) error { return fields.Read(r, t.previous, t.residual, t.counts) }
