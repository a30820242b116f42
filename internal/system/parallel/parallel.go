// Package parallel lends idle cores to work that comes in pieces.
//
// The caller always works on the pieces itself, and helpers join it only while the process has cores to spare. So on a
// machine whose cores are all held, work runs as a plain loop. The count of held cores belongs to the process, as the
// cores do: two runs in one program must not both take the same ones for idle.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var (
	cores    atomic.Int32 // GOMAXPROCS as it was last seen, since asking for it takes the scheduler's lock
	held     atomic.Int32 // pieces of heavy work that have a core or wait for one
	helping  atomic.Int32 // helpers of all teams
	lastFull atomic.Int64 // when all cores were last held, in Unix nanoseconds
)

func countCores() { cores.Store(int32(runtime.GOMAXPROCS(0))) }

// Hold says that heavy work needs a core until Release. A helper that has that core leaves after its current piece.
func Hold() {
	countCores()
	held.Add(1)
}

// Release undoes one Hold.
func Release() {
	if held.Add(-1) == cores.Load()-1 {
		lastFull.Store(time.Now().UnixNano())
	}
}

// settling is how long after all cores were held they still count as busy. In the gaps
// between a full machine's nodes its network needs the cores, and help would come too late anyway.
const settling = 20 * time.Millisecond

// settled takes a clock that has been set back for one that has moved on.
func settled() bool { return time.Since(time.Unix(0, lastFull.Load())).Abs() >= settling }

// spare returns how many cores may help, and how many of them may help one team.
// Work that has not called Hold is taken to be the only work.
func spare() (all, share int32) {
	workers := max(1, held.Load())
	all = max(0, cores.Load()-workers)
	return all, (all + workers - 1) / workers
}

// patience is how often a helper looks for work before it leaves, and a caller for the end before it sleeps.
// That takes about 0.1 ms, which is more than the gaps within a training step, and about what waking a thread costs.
// It is a count and not a time, so that it also runs out under a test's fake clock.
const patience = 150_000

// Task does one piece. Pieces run in any order and at the same time, so each writes only what is its own.
type Task func(piece int, space *Space)

// Team runs one caller's tasks, one after the other. It needs no closing, as its helpers leave by themselves.
type Team struct {
	space    Space
	rest     rest
	help     func()        // the method, bound once so that starting a helper allocates nothing
	finished chan struct{} // tells the caller that a helper did the last piece

	// These are read only by one who has claimed a piece, and so cannot change under them.
	task Task
	runs int

	// unclaimed is a range of pieces, as first<<32 | end. The caller takes from the front and the helpers from the
	// back, so that from task to task a core tends to get the same samples, which its cache may still hold.
	unclaimed  atomic.Uint64
	unfinished atomic.Int32
	helpers    atomic.Int32
}

// NewTeam returns a team that has no helpers yet.
func NewTeam() *Team {
	countCores()
	t := &Team{finished: make(chan struct{}, 1)}
	t.help = t.helpWhileNeeded
	return t
}

// Size returns how many cores a task could have now. It changes at any time, so no result may depend on it.
func (t *Team) Size() int {
	_, share := spare()
	if share == 0 || t.rest.lasts() || !settled() {
		return 1
	}
	return 1 + int(share)
}

// RunAlone does every piece in order, on the caller's core.
func (t *Team) RunAlone(pieces int, task Task) {
	for piece := range pieces {
		t.space.Kept = piece > 0
		task(piece, &t.space)
	}
}

// Run does every piece once, and returns when all are done.
func (t *Team) Run(pieces int, task Task) {
	if pieces < 2 || t.Size() == 1 {
		t.RunAlone(pieces, task)
		return
	}
	start := time.Now()
	t.task = task
	t.runs++
	t.unfinished.Store(int32(pieces))
	t.unclaimed.Store(uint64(pieces))
	t.recruit(pieces - 1)
	for {
		piece, ok := t.claim(true)
		if !ok {
			break
		}
		t.space.Kept = piece > 0 // only the caller takes from the front
		task(piece, &t.space)
		if t.unfinished.Add(-1) == 0 {
			t.rest.note(time.Since(start), 0, piece < pieces-1)
			return
		}
	}
	worked := time.Since(start)
	t.awaitHelpers()
	t.rest.note(worked, time.Since(start)-worked, true)
}

func (t *Team) awaitHelpers() {
	for range patience {
		if len(t.finished) > 0 {
			break
		}
	}
	<-t.finished
}

// recruit starts helpers until the team has those wanted or its share.
func (t *Team) recruit(wanted int) {
	all, share := spare()
	for t.helpers.Load() < min(share, int32(wanted)) {
		others := helping.Load()
		if others >= all {
			break
		}
		if helping.CompareAndSwap(others, others+1) {
			t.helpers.Add(1)
			go t.help()
		}
	}
}

// claim takes the first or the last of the pieces that are left.
func (t *Team) claim(front bool) (piece int, ok bool) {
	for {
		left := t.unclaimed.Load()
		first, end := int(left>>32), int(uint32(left))
		switch {
		case first == end:
			return 0, false
		case front && t.unclaimed.CompareAndSwap(left, left+1<<32):
			return first, true
		case !front && t.unclaimed.CompareAndSwap(left, left-1):
			return end - 1, true
		}
	}
}

func (t *Team) helpWhileNeeded() {
	space := takeSpace()
	latest := 0 // the run that it last helped with
	for !t.crowded() {
		piece, ok := t.await()
		if !ok {
			break
		}
		space.Kept = latest == t.runs
		latest = t.runs
		t.task(piece, space)
		if t.unfinished.Add(-1) == 0 {
			t.finished <- struct{}{}
			runtime.Gosched() // a caller that has gone to sleep wakes on this thread, and others may be waiting too
		}
	}
	putSpace(space)
	t.helpers.Add(-1)
	helping.Add(-1)
}

// crowded reports whether other work has come to need a helper's core.
func (t *Team) crowded() bool {
	all, share := spare()
	return helping.Load() > all || t.helpers.Load() > share
}

// await claims a piece, if one comes soon.
func (t *Team) await() (piece int, ok bool) {
	for range patience {
		if piece, ok := t.claim(false); ok {
			return piece, true
		}
	}
	return 0, false
}

// Space is one core's scratch memory. What a task's first piece on a core finds in it is arbitrary.
type Space struct {
	// Kept says that this core has done a piece of the same run, and that the memory is as that piece left it.
	Kept bool

	floats  []float32
	doubles []float64
}

// Floats returns n floats. Each call returns the same memory, if that is large enough.
func (s *Space) Floats(n int) []float32 {
	if len(s.floats) < n {
		s.floats = make([]float32, n)
	}
	return s.floats[:n]
}

// Doubles is Floats for float64.
func (s *Space) Doubles(n int) []float64 {
	if len(s.doubles) < n {
		s.doubles = make([]float64, n)
	}
	return s.doubles[:n]
}

// idleSpaces are the helpers'. There are fewer than cores, however many teams there are.
var idleSpaces struct {
	sync.Mutex
	list []*Space
}

func takeSpace() *Space {
	idleSpaces.Lock()
	defer idleSpaces.Unlock()
	last := len(idleSpaces.list) - 1
	if last < 0 {
		return new(Space)
	}
	s := idleSpaces.list[last]
	idleSpaces.list = idleSpaces.list[:last]
	return s
}

func putSpace(s *Space) {
	idleSpaces.Lock()
	defer idleSpaces.Unlock()
	idleSpaces.list = append(idleSpaces.list, s)
}
