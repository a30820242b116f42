package coding

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// maxGain is the most that decoding may amplify rounding errors. It leaves about seven digits.
const maxGain = 1e8

// Block is the slots that are not decoded yet: for each, oldest first, the workers whose message has come.
type Block [][]int

// Verdict is what the master may do about the current slot.
type Verdict int

// The verdicts.
const (
	// Wait for another message.
	Wait Verdict = iota
	// Leave the slot at its deadline, with the block still open.
	Leave
	// Decode the whole block now.
	Decode
	// Reissue the block's slots one at a time, as no message that can still come will do.
	Reissue
)

// Outlook is what the master knows besides the messages.
type Outlook struct {
	Remaining int // slots from the block's first to the end of the run
	Dead      int // workers known to be unable to answer in this block
	Pending   int // messages of the current slot that can still come
}

// credit is how many useful equations the block has. In each slot, h messages go to cancel the unwanted
// terms, and every further one is an equation in the block's sums. Decoding takes one for each slot.
func (c *Code) credit(b Block) int {
	total := 0
	for _, workers := range b {
		total += max(0, len(workers)-c.h())
	}
	return total
}

// Judge decides on the block's last slot. With Decode it also returns the weights.
func (c *Code) Judge(b Block, o Outlook) (Verdict, *Weights) {
	credit := c.credit(b)
	// A block may grow to T + 1 slots. Each later slot needs an equation for itself, and can make up for as
	// many as its live workers exceed h + 1.
	laterSlots := min(c.T+1, o.Remaining) - len(b)
	toCome := laterSlots * max(0, c.S-o.Dead)
	if credit >= len(b) {
		if w := c.Weights(b); w.Gain <= maxGain {
			return Decode, w
		}
	} else if credit+toCome >= len(b) {
		return Leave, nil
	}
	if o.Pending == 0 {
		return Reissue, nil
	}
	return Wait, nil
}

// Weights says how to combine a block's messages.
type Weights struct {
	// Of[l][i][k] is the factor, in slot l's sum, of the k-th message of slot i.
	Of [][][]float64
	// Gain bounds how much rounding errors in the messages grow. It is not finite if there is no solution.
	Gain float64
}

// equation is the k-th message of a slot, as a row of the block's linear system.
type equation struct {
	slot, k     int
	firstColumn int // of its slot's unwanted terms
}

// system returns a block's messages as linear equations. Worker j's message in slot i is
//
//	Σ_r X[r,j]·v_r(i) + Σ_{l≤i} Y_{i−l}[j]·u(l)
//
// where u(l) is slot l's sum of gradients. The v are unwanted, and take the first columns; the u take the
// last. A slot with h messages or fewer says nothing about u, and is left out.
func (c *Code) system(b Block) ([]equation, *mat.Dense) {
	h := c.h()
	var equations []equation
	unwanted := 0
	for i, workers := range b {
		if len(workers) > h {
			for k := range workers {
				equations = append(equations, equation{i, k, unwanted})
			}
			unwanted += h
		}
	}
	a := mat.NewDense(len(equations), unwanted+len(b), nil)
	for row, e := range equations {
		j := b[e.slot][e.k]
		for r := range h {
			a.Set(row, e.firstColumn+r, c.x[r][j])
		}
		for l := 0; l <= e.slot; l++ {
			a.Set(row, unwanted+l, c.y[e.slot-l][j])
		}
	}
	return equations, a
}

// Weights solves a block whose credit is at least its length. The weights are the rows of the system's
// pseudo-inverse that belong to the sums.
func (c *Code) Weights(b Block) *Weights {
	equations, a := c.system(b)
	rows, columns := a.Dims()
	identity := mat.NewDense(rows, rows, nil)
	for row := range rows {
		identity.Set(row, row, 1)
	}
	var qr mat.QR // normal equations would square the condition number
	qr.Factorize(a)
	var inverse mat.Dense
	if err := qr.SolveTo(&inverse, false, identity); err != nil {
		return &Weights{Gain: math.Inf(1)}
	}

	unwanted := columns - len(b)
	w := &Weights{Of: make([][][]float64, len(b))}
	for l := range b {
		for _, workers := range b {
			w.Of[l] = append(w.Of[l], make([]float64, len(workers)))
		}
		gain := 0.0
		for row, e := range equations {
			weight := inverse.At(unwanted+l, row)
			w.Of[l][e.slot][e.k] = weight
			gain += math.Abs(weight) * c.magnitude(e.slot, b[e.slot][e.k])
		}
		w.Gain = max(w.Gain, gain/float64(c.N))
	}
	return w
}

// magnitude returns the size of a worker's message in slot i of a block, for gradients of size 1.
func (c *Code) magnitude(i, worker int) (sum float64) {
	for _, g := range c.g[:i+1] {
		for _, coefficients := range g {
			sum += math.Abs(coefficients[worker])
		}
	}
	return sum
}
