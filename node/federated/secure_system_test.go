//go:build system

package federated

import (
	"math/rand/v2"
	"testing"
)

func TestSystemOfAHundredSecureClientsSurvivesThirtyPercentInEachPhase(t *testing.T) {
	s := secured(100)
	t.Logf("no dropout: the models differ by %.2g", expectSurvival(t, s, train, nil, lost))
	for _, phase := range phases {
		for _, count := range []int{1, 30} {
			gone := rand.New(rand.NewPCG(1, uint64(phase))).Perm(100)[:count]
			t.Logf("%d in phase %d: the models differ by %.2g", count, phase, expectSurvival(t, s, phase, gone, lost))
		}
	}
}
