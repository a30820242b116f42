package lowrank

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// withSingularValues returns a sum of products of cosines. Those are orthogonal, so the values are exact.
func withSingularValues(s Shape, values ...float64) []float32 {
	cosine := func(k, i, n int) float64 {
		return math.Sqrt(2/float64(n)) * math.Cos(math.Pi*float64(k+1)*(float64(i)+0.5)/float64(n))
	}
	matrix := make([]float32, s.Size())
	for k, value := range values {
		for at := range matrix {
			matrix[at] += float32(value * cosine(k, at/s.Columns, s.Rows) * cosine(k, at%s.Columns, s.Columns))
		}
	}
	return matrix
}

func approximate(matrix []float32, s Shape, step float32) (terms []Term, remainder []float32) {
	remainder = slices.Clone(matrix)
	return Approximate(remainder, make([]float32, s.Size()), s, step), remainder
}

func TestTheTermsAreTheLeadingSingularPairs(t *testing.T) {
	s := Shape{Rows: 30, Columns: 70}
	values := []float64{1000, 200, 40}
	terms, remainder := approximate(withSingularValues(s, append(values, 0.5)...), s, 1)
	if len(terms) != len(values) {
		t.Fatalf("%d terms, and three singular values are above the step", len(terms))
	}
	for k, term := range terms {
		if got := norm(floats(term.Left)); math.Abs(got-values[k]) > 1.5 {
			t.Errorf("term %d has the size %v, not %v", k, got, values[k])
		}
	}
	// Rounding a number costs about a twelfth of a squared step.
	if got, most := norm(remainder), math.Sqrt(3*100.0/8); got > most {
		t.Errorf("the remainder has the size %v, over %v", got, most)
	}
}

func TestTermsAndRemainderAddUpToTheMatrixAndSurviveCoding(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		s := Shape{Rows: 1 + r.IntN(20), Columns: 1 + r.IntN(20)}
		step := float32(math.Pow(10, -4*r.Float64()))
		matrix := make([]float32, s.Size())
		for i := range matrix {
			matrix[i] = float32(r.NormFloat64())
		}
		terms, sum := approximate(matrix, s, step)
		if norm(sum) > norm(matrix) {
			t.Fatalf("%v: the remainder is larger than the matrix", s)
		}
		decoded, err := Decode(Encode(nil, [][]Term{terms, nil}), []Shape{s, s})
		if err != nil || !reflect.DeepEqual(decoded, [][]Term{terms, nil}) {
			t.Fatalf("%v: the terms came back changed, or with the error %v", s, err)
		}
		for _, term := range terms {
			term.AddTo(sum, step)
		}
		for i := range sum {
			if math.Abs(float64(sum[i]-matrix[i])) > 1e-4 {
				t.Fatalf("%v: value %d is %v, not %v", s, i, sum[i], matrix[i])
			}
		}
	}
}

func TestAMatrixWithoutADirectionGivesNoTerms(t *testing.T) {
	s := Shape{Rows: 2, Columns: 2}
	for _, value := range []float64{0, math.NaN(), math.Inf(1)} {
		if terms, _ := approximate(slices.Repeat([]float32{float32(value)}, 4), s, 1); len(terms) > 0 {
			t.Errorf("%v gives %v", value, terms)
		}
	}
}

func FuzzDecode(f *testing.F) {
	shapes := []Shape{{Rows: 5, Columns: 9}, {Rows: 1, Columns: 5}}
	terms, _ := approximate(withSingularValues(shapes[0], 90, 20), shapes[0], 1)
	f.Add(Encode(nil, [][]Term{terms, nil}))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, code []byte) {
		matrices, err := Decode(code, shapes)
		if err == nil && !slices.Equal(Encode(nil, matrices), code) {
			t.Fatal("a code was taken that no encoder writes")
		}
	})
}
