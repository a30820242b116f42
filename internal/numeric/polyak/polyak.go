// Package polyak keeps SGD on a squared error from blowing up.
//
// That loss's gradient grows with the error, so a step that overshoots is followed by a longer one. Correlated columns,
// or one far row, start this at a rate that suits most tables.
package polyak

// Factor returns what to multiply a batch's gradient by before a step: 1, unless the step is bound to overshoot.
//
// Where the outputs are linear in the parameters, a step of the rate r leaves at least the loss (1 − r·|g|²/(2·loss))²
// times what it was. So beyond r·|g|² = 4·loss it raises the batch's own loss. It is then shortened to Polyak's
// step, for which that bound is 0.
//
// A rate of 1 or more suits no data, as even a bias alone overshoots. That is left to show as divergence.
func Factor(rate, loss, squaredNorm float64) float64 {
	if rate < 1 && rate*squaredNorm > 4*loss {
		return 2 * loss / (rate * squaredNorm)
	}
	return 1
}
