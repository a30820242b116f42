package tally

import (
	"math"
	"slices"
	"sort"
)

// Rankings returns how many rankings a classifier's AUC is the mean of. Each sets one class against the rest.
// With two classes, one ranking is the mirror of the other, and only that of class 1 is kept.
func Rankings(classes int) int {
	if classes <= 2 {
		return max(0, classes-1)
	}
	return classes
}

// RankedClass returns the class that is positive in ranking i.
func RankedClass(classes, i int) int { return classes - Rankings(classes) + i }

// Ranking has the log-odds that a model gave to one class, for each sample. It stays on the node that has the samples.
type Ranking struct {
	// Positive are those of the samples of that class, and Negative those of the rest.
	Negative, Positive []float32
}

// AUC returns the area under the ROC curve, which is the chance that a positive sample scores above
// a negative one, with a tie counting half. It is defined only if there are both. It sorts r.Positive.
//
// The pairs are counted in integers. Integrating gonum's stat.ROC takes as much code, and rounds
// at every point of the curve, which changes the last bits.
func (r Ranking) AUC() (auc float64, defined bool) {
	positive := r.Positive // with many classes, these are the few
	if len(r.Negative) == 0 || len(positive) == 0 {
		return 0, false
	}
	slices.Sort(positive)
	halfWins := 0
	for _, v := range r.Negative {
		below := sort.Search(len(positive), func(i int) bool { return positive[i] >= v })
		belowOrTied := below
		if below < len(positive) && positive[below] == v {
			belowOrTied = sort.Search(len(positive), func(i int) bool { return positive[i] > v })
		}
		halfWins += 2*len(positive) - below - belowOrTied
	}
	return float64(halfWins) / 2 / float64(len(r.Negative)) / float64(len(positive)), true
}

// The bins of log-odds are the same at every site, so they must suit a model that has hardly moved as well as a very
// confident one. Each doubling of the magnitude, from 2⁻¹⁰ to 2¹⁰, is cut into 128 equal parts.
const (
	binBits     = 7
	binExponent = 10
	lastBin     = 2*binExponent<<binBits + 1
)

// binOf returns a number from −lastBin to lastBin that never falls as the score rises.
func binOf(score float32) int {
	// The bits of a positive float rise with its value: its exponent comes first, and then its fraction.
	leadingBits := func(x float32) int { return int(math.Float32bits(x) >> (23 - binBits)) }
	magnitude := float32(math.Abs(float64(score)))
	bin := leadingBits(magnitude) - leadingBits(1.0/(1<<binExponent)) + 1
	bin = min(max(bin, 0), lastBin)
	if score < 0 {
		return -bin
	}
	return bin
}

// Histogram is a Ranking with only the bin of each score. It lists the bins that hold any sample, in rising order.
// Each has its number, its negative samples and its positive ones.
type Histogram [][3]int

// Histogram counts the ranking's scores by bin.
func (r Ranking) Histogram() Histogram {
	counts := make([][2]int, 2*lastBin+1)
	for side, scores := range [][]float32{r.Negative, r.Positive} {
		for _, score := range scores {
			counts[lastBin+binOf(score)][side]++
		}
	}
	var h Histogram
	for i, count := range counts {
		if count != [2]int{} {
			h = append(h, [3]int{i - lastBin, count[0], count[1]})
		}
	}
	return h
}

// plus returns a new histogram with the samples of both.
func (h Histogram) plus(other Histogram) Histogram {
	sum := make(Histogram, 0, max(len(h), len(other)))
	for len(h) > 0 && len(other) > 0 {
		a, b := h[0], other[0]
		switch {
		case a[0] < b[0]:
			sum = append(sum, a)
			h = h[1:]
		case a[0] > b[0]:
			sum = append(sum, b)
			other = other[1:]
		default:
			sum = append(sum, [3]int{a[0], a[1] + b[1], a[2] + b[2]})
			h = h[1:]
			other = other[1:]
		}
	}
	return append(append(sum, h...), other...)
}

// auc counts a pair within one bin as a tie. Every other pair is in its true order, so the exact
// area differs by at most half the share of those pairs, which is the bound.
func (h Histogram) auc() (auc, bound float64, defined bool) {
	var negatives, positives, wins, ties float64
	for _, bin := range h {
		negative, positive := float64(bin[1]), float64(bin[2])
		wins += float64(positive * negatives) // the conversions keep the products from being fused
		ties += float64(positive * negative)
		negatives += negative
		positives += positive
	}
	pairs := negatives * positives
	if pairs == 0 {
		return 0, 0, false
	}
	return (wins + ties/2) / pairs, ties / 2 / pairs, true
}

// holds reports whether the histogram is in order, and has just so many samples.
func (h Histogram) holds(negatives, positives int) bool {
	previous := -lastBin - 1
	for _, bin := range h {
		if bin[0] <= previous || bin[0] > lastBin || outOfRange(bin[1]) || outOfRange(bin[2]) {
			return false
		}
		previous = bin[0]
		negatives -= bin[1]
		positives -= bin[2]
	}
	return negatives == 0 && positives == 0
}
