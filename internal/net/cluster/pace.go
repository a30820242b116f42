package cluster

const (
	// leastLead is how many rounds a node may always be ahead of the slowest.
	leastLead = 4
	// leadTicks is for how many ticks more it may run ahead. What is known of the others is up to two ticks old.
	leadTicks = 4
)

// pace keeps the nodes of the majority in one round, or nearly, when a loss has split the graph.
//
// Otherwise a node that has lost its neighbours has nobody to wait for. It would reach the last round on its
// own data long before the rest, and it would draw the minority there too when that returns.
type pace struct {
	slowest int // round, at the last tick
	limit   int // the last round that a node with a lost neighbour may start
}

// follow is called at every tick with the fewest rounds that any node has done.
func (p *pace) follow(slowest int) {
	roundsPerTick := max(0, slowest-p.slowest)
	p.limit = max(p.limit, slowest+leastLead+leadTicks*roundsPerTick)
	p.slowest = slowest
}

// slowest returns the fewest rounds done on this machine and on the live ones that are not about to skip.
func (r *roster) slowest() int {
	parts := []Progress{r.own().Progress}
	counts := func(m int) bool { return r.live[m] && !r.leftBehind(m) && r.machines[m].Sequence > 0 }
	for _, m := range r.others(counts) {
		parts = append(parts, r.machines[m].Progress)
	}
	return Gather(parts...).Round
}

// Ahead reports whether a node that has lost a neighbour should wait for the rest before it starts a round.
func (c *Cluster) Ahead(round int) bool {
	return read(c, func(v *majority) bool { return round > c.pace.limit && v.own().Stop == nil })
}
