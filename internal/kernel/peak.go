package kernel

// spinRounds keeps a call short, as the scheduler cannot preempt assembly.
const spinRounds = 100_000

// Spin does multiply-adds on registers alone, as fast as the core can, for under a millisecond. It returns how many
// operations that was, counting each multiply-add as two. The portable path has no such loop, and returns 0.
func Spin() int {
	perRound := 0
	switch active {
	case Portable:
		return 0
	case AVX2:
		perRound = 12 * lanes
	case AVX512:
		perRound = 12 * 2 * lanes
	case NEON:
		perRound = 24 * lanes / 2
	}
	spinSIMD(spinRounds, active == AVX512)
	return 2 * perRound * spinRounds
}
