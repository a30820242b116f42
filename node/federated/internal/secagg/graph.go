package secagg

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/rng"
)

// graph says who are partners. The members stand in a ring, in an order drawn for the round,
// and each has the nearest on either side. In a small ring, that is everybody.
type graph struct {
	ring  []int
	place map[int]int
	reach int // how many on either side
	// threshold is how many shares give a secret. That is always more than half of them, and each holder reveals
	// a share of only one of a client's two secrets, so the two can never both be had.
	threshold int
}

// reach returns how many partners a client has on either side. A secret survives the loss of that many holders.
// So up to 400 members, any 30% may drop out. Beyond that it is a matter of chance, which a test bounds.
func reach(members int) int { return min(max(30, 3*members/10), 120) }

// Partners returns how many each of so many members has.
func Partners(members int) int { return min(members-1, 2*reach(members)) }

func newGraph(r Round, members []int) *graph {
	g := &graph{place: make(map[int]int, len(members)), reach: reach(len(members))}
	for place, i := range rng.New(r.Seed, "partners", r.Number).Perm(len(members)) {
		g.ring = append(g.ring, members[i])
		g.place[members[i]] = place
	}
	g.threshold = g.reach + 1
	if g.complete() {
		g.threshold = max(r.Threshold, Threshold(len(members)))
	}
	return g
}

func (g *graph) complete() bool { return Partners(len(g.ring)) == len(g.ring)-1 }

// holders lists those who get shares of a member's secrets, in id order: its partners and itself.
func (g *graph) holders(member int) []int {
	if g.complete() {
		return slices.Sorted(slices.Values(g.ring))
	}
	var holders []int
	for step := -g.reach; step <= g.reach; step++ {
		holders = append(holders, g.ring[(g.place[member]+step+len(g.ring))%len(g.ring)])
	}
	slices.Sort(holders)
	return holders
}

// partners is holders without the member itself.
func (g *graph) partners(member int) []int {
	return slices.DeleteFunc(g.holders(member), func(id int) bool { return id == member })
}

// connected reports whether some members are all linked by partners among them. If not, masks would cancel
// within each part, and show its sum. It takes two gaps that no partnership spans to cut a ring.
func (g *graph) connected(members []int) bool {
	var places []int
	for _, id := range members {
		places = append(places, g.place[id])
	}
	slices.Sort(places)
	gaps := 0
	previous := places[len(places)-1] - len(g.ring)
	for _, place := range places {
		if place-previous > g.reach {
			gaps++
		}
		previous = place
	}
	return g.complete() || gaps < 2
}

// checkSurvivors refuses to have the sum of some members revealed, if that would say too much of one.
func (g *graph) checkSurvivors(r Round, survivors []int) error {
	if err := r.enough(len(survivors), "uploaded"); err != nil {
		return err
	}
	if !g.connected(survivors) {
		return fmt.Errorf("%w: those that uploaded fall into groups with no partners between them", ErrTooFew)
	}
	return nil
}

// enough fails if the clients that did something are below the threshold.
func (r Round) enough(count int, did string) error {
	if count < r.Threshold {
		return fmt.Errorf("%w: %d %s, and the threshold is %d", ErrTooFew, count, did, r.Threshold)
	}
	return nil
}

// has reports whether a rising list holds an id.
func has(ids []int, id int) bool {
	_, found := slices.BinarySearch(ids, id)
	return found
}

// among returns those of some ids that a rising list holds.
func among(ids, list []int) []int {
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return !has(list, id) })
}
