// Package lowrank approximates matrices by sums of outer products of whole numbers, and codes those.
//
// A few steps of training change a layer's weights mostly in a few directions. A product for each of those
// takes a row's and a column's worth of numbers, where the matrix has rows times columns.
package lowrank

import (
	"math"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/sharing/internal/bitcode"
)

// Shape is that of a matrix, whose values lie row by row.
type Shape struct{ Rows, Columns int }

// Size returns the number of values.
func (s Shape) Size() int { return s.Rows * s.Columns }

// maxTerms bounds the work of one call. What more terms would have added stays for the next.
func (s Shape) maxTerms() int { return min(s.Rows, s.Columns, 64) }

// Term stands for the matrix step · Left ⊗ Right / |Right|. Right is never all zeros.
//
// A change of 1 in any of its numbers moves that matrix by about one step in all, so rounding treats them alike.
type Term struct{ Left, Right []int32 }

// AddTo adds the term to a matrix, with the same bits on every processor.
func (t Term) AddTo(matrix []float32, step float32) {
	left, right, unit := t.factors(step)
	addProduct(matrix, left, right, unit)
}

// factors returns the two sides as floats, and what the product of two ones stands for.
func (t Term) factors(step float32) (left, right []float32, unit float32) {
	right = floats(t.Right)
	return floats(t.Left), right, float32(float64(step) / norm(right))
}

const (
	// iterations is how often the power method multiplies by the matrix and its transpose. It need not converge:
	// any direction that lowers the error enough will do.
	iterations = 3
	// price is the fall in the squared error, in squared steps, that pays for one number that is not zero.
	price = 0.6
	// deadZone widens the band that rounds to zero, as zeros cost the fewest bits.
	deadZone = 0.1
)

// Approximate takes terms out of a matrix, the largest first, for as long as they are worth their bits.
// It leaves the remainder in the matrix, and overwrites room, which is as large.
func Approximate(matrix, room []float32, s Shape, step float32) (terms []Term) {
	kernel.Transpose(room, matrix, s.Rows, s.Columns)
	r := remainder{s, matrix, room}
	for len(terms) < s.maxTerms() {
		term, worthwhile := r.nextTerm(len(terms), step)
		if !worthwhile {
			break
		}
		left, right, unit := term.factors(step)
		addProduct(r.matrix, left, right, -unit)
		addProduct(r.transposed, right, left, -unit)
		terms = append(terms, term)
	}
	return terms
}

// remainder is a matrix in both orders, so that a product with either is a sum of whole rows.
type remainder struct {
	Shape
	matrix, transposed []float32
}

// nextTerm rounds the matrix's leading pair of singular vectors, and reports whether that is worth sending.
func (r remainder) nextTerm(rank int, step float32) (t Term, worthwhile bool) {
	left, right := make([]float32, r.Rows), make([]float32, r.Columns)
	random := rng.New(0, "low rank", rank)
	for i := range left {
		left[i] = random.Float32() - 0.5
	}
	for range iterations {
		combineRows(right, r.matrix, normalised(left))
		combineRows(left, r.transposed, normalised(right))
	}
	combineRows(right, r.matrix, normalised(left))
	t.Right = rounded(right, step)
	// Fitting the left side to the rounded right side makes up for some of the rounding.
	combineRows(left, r.transposed, normalised(floats(t.Right)))
	t.Left = rounded(left, step)

	gain := 0.0
	for i, q := range t.Left {
		gain += float64(float64(q) * (float64(left[i])/float64(step)*2 - float64(q)))
	}
	return t, gain > price*float64(countNonZero(t.Left)+countNonZero(t.Right))
}

// combineRows sets dst to the weighted sum of a matrix's rows.
func combineRows(dst, matrix, weights []float32) {
	clear(dst)
	for i, weight := range weights {
		if weight != 0 {
			kernel.AddScaled(dst, matrix[i*len(dst):][:len(dst)], weight)
		}
	}
}

// addProduct computes matrix += factor · left ⊗ right.
func addProduct(matrix, left, right []float32, factor float32) {
	for i, weight := range left {
		if weight != 0 {
			kernel.AddScaled(matrix[i*len(right):][:len(right)], right, factor*weight)
		}
	}
}

func norm(v []float32) float64 {
	sum := 0.0
	for _, value := range v {
		sum += float64(value) * float64(value) // the product is exact, so fusing it changes no bit
	}
	return math.Sqrt(sum)
}

// normalised scales v to the length 1, and returns it. If it has no direction, or has overflowed, it becomes zero.
func normalised(v []float32) []float32 {
	length := norm(v)
	if usable := length > 0 && length <= math.MaxFloat64; !usable {
		clear(v)
		return v
	}
	for i, value := range v {
		v[i] = float32(float64(value) / length)
	}
	return v
}

// rounded returns v in whole steps.
func rounded(v []float32, step float32) []int32 {
	whole := make([]int32, len(v))
	for i, value := range v {
		magnitude := math.Abs(float64(value)/float64(step)) + 0.5 - deadZone
		if magnitude >= 1 { // false for NaN
			whole[i] = int32(math.Copysign(min(magnitude, bitcode.MaxCount), float64(value)))
		}
	}
	return whole
}

func floats(whole []int32) []float32 {
	v := make([]float32, len(whole))
	for i, value := range whole {
		v[i] = float32(value)
	}
	return v
}

func countNonZero(whole []int32) (n int) {
	for _, value := range whole {
		if value != 0 {
			n++
		}
	}
	return n
}
