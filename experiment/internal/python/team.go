// Package python runs learners that are written in Python. Its other half is the package in python/starling.
//
// A few worker processes hold the learners, each of which stays in one. A worker answers one request at a time
// over a pair of pipes, and the vector passes through memory that the two processes share. A script that uses
// starling.Peer is a worker too, except that it has started this process, and not the other way round.
package python

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
)

// mostWorkers bounds the default, as each takes some 200 MB, and on a GPU more.
const mostWorkers = 8

// Request describes one machine's learners.
type Request struct {
	// Config is resolved.
	Config *configs.Config
	// Nodes counts the numbered nodes of all machines. Local lists those here, and may be empty.
	Nodes int
	Local []int
	// Led is set under a coordinator. Levels has each node's under ScaleFL, and is nil otherwise.
	Led    bool
	Levels []int
	// Site is this machine's name in a roster, or "".
	Site string
	// Name returns how a node is called in messages.
	Name func(id int) string
	// Data loads what the [data] table names. It is not called once Start has returned.
	Data func() (*learning.Data, error)
	// Scoring lists the keys in force that need a learner's evaluate_on.
	Scoring []string
}

// Team is a machine's workers, with the learners that they have made.
type Team struct {
	// Model is a learning.Scalable under ScaleFL.
	Model learning.Model
	// Facts describe the model, for machines and resumes to compare. Details are lines for `starling check`.
	Facts   map[string]string
	Details [][2]string
	Notes   []string

	request   Request
	workers   []*worker
	questions *questions
}

// Start makes the learners. After an error, or when ctx ends first, no process is left.
func Start(ctx context.Context, r Request) (*Team, error) {
	t := &Team{request: r, questions: &questions{config: r.Config, nodes: r.Nodes, load: r.Data}}
	if err := t.start(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Team) start(ctx context.Context) error {
	if err := t.check(); err != nil {
		return err
	}
	learners := t.learners()
	for range t.workerCount() {
		w, err := t.newWorker()
		if err != nil {
			return err
		}
		t.workers = append(t.workers, w)
	}
	for i, l := range learners {
		l.worker = t.workers[i%len(t.workers)]
	}
	group, making := errgroup.WithContext(ctx)
	for index := range t.workers {
		group.Go(func() error { return t.fill(making, index, learners) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	t.questions.forgetData()
	return t.assemble(ctx, learners)
}

func (t *Team) script() bool { return t.request.Config.Python.Learner == fromconfig.Peer }

func (t *Team) check() error {
	c := t.request.Config
	at := strings.LastIndexByte(c.Python.Learner, ':')
	switch {
	case !t.script() && (at < 1 || at == len(c.Python.Learner)-1):
		return mode.Blame(c, "python.learner",
			`python.learner names a function in a file or a module, as in "task.py:make", not %q`, c.Python.Learner)
	case t.script() && t.request.Scoring != nil:
		key := t.request.Scoring[0]
		return mode.Blame(c, key, "%s scores samples of the data that the config names, and a Peer has its own; "+
			"remove the key, and have evaluate return that score under a name of its own", key)
	case t.script() && t.request.Levels != nil:
		return mode.Blame(c, "mode", "scalefl needs a model for each level, and a Peer has one; use python.learner")
	case t.script() && len(t.request.Local) != 1 && t.request.Site != "":
		return mode.Blame(c, "cluster.sites", "a Peer is one node, but site %s has %d; give its entry nodes = 1",
			t.request.Site, len(t.request.Local))
	case t.script() && len(t.request.Local) != 1:
		return mode.Blame(c, "nodes", "a Peer is one node, but the config puts %d on this machine; "+
			"leave nodes unset, and list an address for each script in cluster.machines", len(t.request.Local))
	}
	return nil
}

func (t *Team) workerCount() int {
	p := t.request.Config.Python
	count := p.Workers
	if count == 0 {
		count = min(runtime.GOMAXPROCS(0)/p.Threads, mostWorkers)
	}
	return max(1, min(count, len(t.request.Local)))
}

func (t *Team) newWorker() (*worker, error) {
	if t.script() {
		return attach(t.request.Config, t.questions)
	}
	return spawn(t.request.Config, t.questions)
}

func (t *Team) levelCount() int {
	if t.request.Levels == nil {
		return 1
	}
	return len(t.request.Config.Federated.Widths)
}

// learners lists those to make: one for each node here, and a stand-in for each level that none of them has.
// A stand-in never trains. It shows what that level's model is, which every machine needs to know.
func (t *Team) learners() (all []*learner) {
	r := t.request
	for _, id := range r.Local {
		l := &learner{id: id, name: r.Name(id), script: t.script(), validates: r.Config.Data.Validation > 0}
		if r.Levels != nil {
			l.level = r.Levels[id]
		}
		all = append(all, l)
	}
	for level := range t.levelCount() {
		if slices.ContainsFunc(all, func(l *learner) bool { return l.level == level }) {
			continue
		}
		standIn := &learner{level: level, standIn: true}
		if len(r.Local) > 0 {
			standIn.id = r.Local[0] // whose files are on this machine
		}
		standIn.name = fmt.Sprintf("the stand-in for node %d", standIn.id)
		all = append(all, standIn)
	}
	for slot, l := range all {
		l.slot = slot
	}
	return all
}

// fill has one worker import the user's code, and make its share of the learners.
func (t *Team) fill(ctx context.Context, index int, learners []*learner) error {
	c := t.request.Config
	w := t.workers[index]
	s := setup{
		Learner: c.Python.Learner, Seed: c.Seed, Count: t.request.Nodes, Rounds: c.Rounds, Led: t.request.Led,
		Options: optionsText(c.Python.Options), Private: c.Python.Private, Init: c.Model.Init,
		Threads: c.Python.Threads, Worker: index, Levels: t.levelCount(), Site: t.request.Site,
		Scoring: t.request.Scoring, Average: c.Eval.Average,
	}
	if t.request.Led {
		s.Proximal = c.Federated.Proximal
	} else { // only what follows the rate pays for watching the optimizers
		s.MeasureRate = c.Sharing.Correction > 0 || c.Sharing.OuterMomentum > 0 || c.Sharing.Tracking
	}
	if err := w.greet(ctx, s); err != nil {
		return err
	}
	for _, l := range learners {
		if l.worker != w {
			continue
		}
		width := 1.0
		if t.request.Levels != nil {
			width = c.Federated.Widths[l.level]
		}
		if err := l.make(ctx, width); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the workers, and all processes that they have started.
func (t *Team) Close() {
	var closing sync.WaitGroup
	for _, w := range t.workers {
		closing.Go(w.close)
	}
	closing.Wait()
}
