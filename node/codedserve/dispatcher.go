package codedserve

import (
	"maps"
	"slices"
	"time"
)

// dispatcher is the front end's logic: queries, answers and time go in, and jobs and replies come
// out. It does no I/O.
//
// Every query is replied to exactly once. At most once, since all replies go through answer. At least once, since
// every task ends in a result or is given up, and a group that cannot be decoded then is sent again uncoded.
type dispatcher struct {
	coder
	job   func(worker, task int, input []float32)
	reply func(query int, logits []float32, reconstructed bool)

	down     []bool       // by worker
	tasks    map[int]task // those that are out, by number
	lastTask int
	turn     int // the worker that the next uncoded query starts at

	filling *group   // the coded group that has fewer than K queries so far, if any
	graces  []*group // those with an estimate to give, in order of due
}

// query is one sample to classify.
type query struct {
	id       int
	input    []float32
	answered bool
	tries    int // how often it has been sent uncoded
}

// group is K coded queries, or one uncoded query that some workers get as it is.
type group struct {
	queries []*query
	coded   bool
	need    int // answers to decode from

	answers [][]float32 // by worker
	got     int         // answers that are not nil
	pending int         // tasks that are out
	due     time.Time   // the end of its window, and later of its grace
	graced  bool        // its grace has begun
}

// answered reports whether all the group's queries have been replied to.
func (g *group) answered() bool {
	return !slices.ContainsFunc(g.queries, func(q *query) bool { return !q.answered })
}

// task is a job that a worker has yet to answer.
type task struct {
	group  *group
	worker int
}

// maxTries bounds how often a query goes round, if no worker can make anything of it.
const maxTries = 8

func newDispatcher(s scheme, job func(int, int, []float32), reply func(int, []float32, bool)) *dispatcher {
	return &dispatcher{
		coder: newCoder(s), job: job, reply: reply,
		down: make([]bool, s.Workers()), tasks: map[int]task{},
	}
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

// canCode reports whether the scheme has a code, and enough workers are up to decode it.
func (d *dispatcher) canCode() bool {
	switch d.Name {
	case berrut:
		return len(d.usable()) >= d.quorum()
	case parity:
		return !slices.Contains(d.down, true)
	}
	return false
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
		d.filling = &group{
			coded: true, need: d.quorum(),
			answers: make([][]float32, len(d.down)), due: now.Add(d.Window),
		}
	}
	g := d.filling
	g.queries = append(g.queries, q)
	if d.Name == parity {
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
	copies := 1
	need := 1
	switch d.Name {
	case replicate:
		copies = 2
	case berrut:
		copies = 2*d.Errors + 1
		need = copies
	}
	workers := d.usable()
	q.tries++
	if len(workers) == 0 || q.tries > maxTries {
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
	g.pending--
	if logits != nil {
		g.answers[worker] = logits
		g.got++
		if g.coded && d.Name == parity && worker < d.K { // it had the query as it is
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
	decodable := full && g.got >= g.need
	switch {
	case g == d.filling || g.answered():
	case decodable && (g.pending == 0 || !g.coded):
		d.finish(g)
	case decodable: // but a better answer may still come
		if !g.graced {
			g.graced = true
			g.due = now.Add(d.Grace)
			d.graces = append(d.graces, g)
		}
	case g.pending == 0: // the code cannot make up for what was lost
		for _, q := range g.queries {
			if !q.answered {
				d.sendUncoded(q)
			}
		}
	}
}

// finish replies to a group's queries from the answers that it has, which must be enough.
func (d *dispatcher) finish(g *group) {
	if !g.coded {
		d.answer(g.queries[0], median(g.answers), false)
		return
	}
	if !g.answered() {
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
	for len(d.graces) > 0 && !now.Before(d.graces[0].due) {
		d.finish(d.graces[0])
		d.graces = d.graces[1:]
	}
	if g := d.filling; g != nil && !now.Before(g.due) {
		d.filling = nil
		d.advance(now, g)
	}
}
