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

// credit is how many useful equations the block has.
func (c *Code) credit(b Block) int {
	total := 0
	for _, workers := range b {
		total += max(0, len(workers)-c.h())
	}
	return total
}

// Judge decides on the block's last slot. With Decode it also returns the weights.
func (c *Code) Judge(b Block, o Outlook) (Verdict, *Weights) {
	credit, length := c.credit(b), min(c.T+1, o.Remaining)
	if credit >= len(b) {
		if w := c.Weights(b); w.Gain <= maxGain {
			return Decode, w
		}
	} else if credit >= len(b)-(length-len(b))*max(0, c.S-o.Dead) {
		// Each later slot of the block can make up for as many as its live workers exceed h + 1.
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

// Weights solves a block whose credit is at least its length.
func (c *Code) Weights(b Block) *Weights {
	// Message (i, j) is Σ_r X[r,j]·v_r(i) + Σ_{l≤i} Y_{i−l}[j]·u(l). The v are unwanted,
	// and take the first columns. A slot with h messages or fewer says nothing about u.
	type message struct{ slot, k, unwanted int }
	var rows []message
	unwanted, h := 0, c.h()
	for i, workers := range b {
		if len(workers) > h {
			for k := range workers {
				rows = append(rows, message{i, k, unwanted})
			}
			unwanted += h
		}
	}
	a, identity := mat.NewDense(len(rows), unwanted+len(b), nil), mat.NewDense(len(rows), len(rows), nil)
	for row, m := range rows {
		j := b[m.slot][m.k]
		for r := range h {
			a.Set(row, m.unwanted+r, c.x[r][j])
		}
		for l := 0; l <= m.slot; l++ {
			a.Set(row, unwanted+l, c.y[m.slot-l][j])
		}
		identity.Set(row, row, 1)
	}
	var qr mat.QR // normal equations would square the condition number
	var inverse mat.Dense
	if qr.Factorize(a); qr.SolveTo(&inverse, false, identity) != nil {
		return &Weights{Gain: math.Inf(1)}
	}

	w := &Weights{Of: make([][][]float64, len(b))}
	for l := range b {
		for _, workers := range b {
			w.Of[l] = append(w.Of[l], make([]float64, len(workers)))
		}
		gain := 0.0
		for row, m := range rows {
			w.Of[l][m.slot][m.k] = inverse.At(unwanted+l, row)
			gain += math.Abs(inverse.At(unwanted+l, row)) * c.magnitude(m.slot, b[m.slot][m.k])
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
