package codedserve

import (
	"maps"
	"slices"
	"time"
)

// dispatcher is the front end's logic: queries, answers and time go in, and jobs and replies come
// out. It does no I/O. Every query is replied to exactly once, as long as any worker is left.
type dispatcher struct {
	coder
	job   func(worker, task int, input []float32)
	reply func(query int, logits []float32, reconstructed bool)

	down     []bool
	tasks    map[int]task
	lastTask int
	turn     int // the worker that the next uncoded query starts at

	filling *group
	graces  []*group // those with an estimate to give, in order of due
}

type query struct {
	id       int
	input    []float32
	answered bool
	tries    int
}

// group is K coded queries, or one uncoded query that some workers get as it is.
type group struct {
	queries []*query
	coded   bool
	need    int // answers to decode from

	answers [][]float32 // by worker
	got     int
	pending int
	due     time.Time // the end of its window, and later of its grace
	graced  bool
}

type task struct {
	group  *group
	worker int
}

// maxTries bounds how often a query goes round, if no worker can make anything of it.
const maxTries = 8

func newDispatcher(s scheme, job func(int, int, []float32), reply func(int, []float32, bool)) *dispatcher {
	return &dispatcher{coder: newCoder(s), job: job, reply: reply, down: make([]bool, s.Workers()), tasks: map[int]task{}}
}

// usable lists the workers that are up and run the model itself, starting with the one whose turn it is.
func (d *dispatcher) usable() (workers []int) {
	count := len(d.down)
	if d.Name == parity {
		count--
	}
	for i := range count {
		if w := (d.turn + i) % count; !d.down[w] {
			workers = append(workers, w)
		}
	}
	return workers
}

func (d *dispatcher) canCode() bool {
	return d.Name == berrut && len(d.usable()) >= d.quorum() || d.Name == parity && !slices.Contains(d.down, true)
}

func (d *dispatcher) assign(g *group, worker int, input []float32) {
	d.lastTask++
	d.tasks[d.lastTask] = task{g, worker}
	g.pending++
	d.job(worker, d.lastTask, input)
}

// submit takes a query.
func (d *dispatcher) submit(now time.Time, id int, input []float32) {
	q := &query{id: id, input: input}
	if !d.canCode() {
		d.sendUncoded(q)
		return
	}
	if d.filling == nil {
		d.filling = &group{coded: true, need: d.quorum(), answers: make([][]float32, len(d.down)), due: now.Add(d.Window)}
	}
	g := d.filling
	if g.queries = append(g.queries, q); d.Name == parity {
		d.assign(g, len(g.queries)-1, input) // it need not wait for the rest
	}
	if len(g.queries) < d.K {
		return
	}
	d.filling = nil
	inputs := make([][]float32, d.K)
	for j, member := range g.queries {
		inputs[j] = member.input
	}
	for worker, down := range d.down {
		if !down && (d.Name == berrut || worker == d.K) {
			d.assign(g, worker, d.input(worker, inputs))
		}
	}
	d.advance(now, g)
}

// sendUncoded has a query answered as it is. Where workers may lie, it goes to enough for a majority to be honest.
func (d *dispatcher) sendUncoded(q *query) {
	copies, need := 1, 1
	switch d.Name {
	case replicate:
		copies = 2
	case berrut:
		copies, need = 2*d.Errors+1, 2*d.Errors+1
	}
	workers := d.usable()
	if q.tries++; len(workers) == 0 || q.tries > maxTries {
		d.answer(q, nil, false)
		return
	}
	workers = workers[:min(copies, len(workers))]
	d.turn = workers[len(workers)-1] + 1
	g := &group{queries: []*query{q}, need: min(need, len(workers)), answers: make([][]float32, len(d.down))}
	for _, worker := range workers {
		d.assign(g, worker, q.input)
	}
}

func (d *dispatcher) answer(q *query, logits []float32, reconstructed bool) {
	if !q.answered {
		q.answered = true
		d.reply(q.id, logits, reconstructed)
	}
}

// result takes a worker's answer. Nil logits mean that there will be none.
func (d *dispatcher) result(now time.Time, worker, id int, logits []float32) {
	t, known := d.tasks[id]
	if !known || t.worker != worker {
		return
	}
	delete(d.tasks, id)
	g := t.group
	if g.pending--; logits != nil {
		g.answers[worker] = logits
		if g.got++; g.coded && d.Name == parity && worker < d.K {
			d.answer(g.queries[worker], logits, false)
		}
	}
	d.advance(now, g)
}

// setDown says whether a worker is lost. Either way, what it was asked so far is given up on.
func (d *dispatcher) setDown(now time.Time, worker int, down bool) {
	d.down[worker] = down
	for _, id := range slices.Sorted(maps.Keys(d.tasks)) {
		d.result(now, worker, id, nil)
	}
}

// advance does what a group's answers allow.
func (d *dispatcher) advance(now time.Time, g *group) {
	full := !g.coded || len(g.queries) == d.K
	switch {
	case g == d.filling || !slices.ContainsFunc(g.queries, func(q *query) bool { return !q.answered }):
	case full && g.got >= g.need && (g.pending == 0 || !g.coded):
		d.finish(g)
	case full && g.got >= g.need:
		if !g.graced {
			g.graced, g.due, d.graces = true, now.Add(d.Grace), append(d.graces, g)
		}
	case g.pending == 0: // the code cannot make up for what was lost
		for _, q := range g.queries {
			if !q.answered {
				d.sendUncoded(q)
			}
		}
	}
}

func (d *dispatcher) finish(g *group) {
	if !g.coded {
		d.answer(g.queries[0], median(g.answers), false)
		return
	}
	if slices.ContainsFunc(g.queries, func(q *query) bool { return !q.answered }) {
		logits, exact := d.decode(g.answers)
		for j, q := range g.queries {
			d.answer(q, logits[j], !exact[j])
		}
	}
}

// next returns when tick has something to do, or zero.
func (d *dispatcher) next() (due time.Time) {
	if len(d.graces) > 0 {
		due = d.graces[0].due
	}
	if d.filling != nil && (due.IsZero() || d.filling.due.Before(due)) {
		due = d.filling.due
	}
	return due
}

// tick gives the estimates whose grace is over, and serves a group uncoded if its window is.
func (d *dispatcher) tick(now time.Time) {
	for ; len(d.graces) > 0 && !now.Before(d.graces[0].due); d.graces = d.graces[1:] {
		d.finish(d.graces[0])
	}
	if g := d.filling; g != nil && !now.Before(g.due) {
		d.filling = nil
		d.advance(now, g)
	}
}
