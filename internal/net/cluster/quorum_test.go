package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAQuorumWaitsForTheGraceAndNeedsANodeThatTrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			name            string
			relayUp         bool
			onlyCoordinates bool
			others          []int
			want            bool
		}{
			{name: "alone"},
			{name: "with another", others: []int{1}, want: true},
			{name: "with the relay", relayUp: true, want: true},
			{name: "a coordinator with the relay", relayUp: true, onlyCoordinates: true},
			{name: "a coordinator with a client", onlyCoordinates: true, others: []int{1}, want: true},
		} {
			cluster := runningCluster(t, Options{Quorum: 2, Relays: []int{2}, OnlyCoordinates: c.onlyCoordinates})
			if c.relayUp {
				cluster.peers[2].trouble = nil
			}
			atOnce := cluster.quorate(c.others)
			time.Sleep(3 * time.Second)
			if later := cluster.quorate(c.others); atOnce || later != c.want {
				t.Errorf("%s: a quorum at once %t, after the grace %t", c.name, atOnce, later)
			}
		}
	})
}
