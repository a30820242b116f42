package experiment

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/net/transport/virtual"
	"github.com/starling-learn/starling/internal/runlog"
)

const (
	saveInterval = time.Minute
	linkReminder = 20 * time.Second
)

// run is a plan under way.
type run struct {
	*plan
	folder  *runlog.Folder
	network transport.Network // nil on the memory transport
	cluster *cluster.Cluster
	shared  *role.Machine
	members []*member
	guards  map[int]*guard // by node, under differential privacy
	clock   *clock         // nil on the real one
	abort   context.CancelCauseFunc

	empty        bool // the folder had nothing of this machine's
	checkpointed bool // as settings.json has it
	origin       cluster.Start
	// earlierRoster is that of the run which is resumed, if it had one.
	earlierRoster runlog.Members

	mu        sync.Mutex // for the callbacks, and results
	subjects  map[string]bool
	announced map[string]string
	results   runlog.ModeResults
}

// member is one of this machine's nodes.
type member struct {
	*role.Node
	role     role.Role
	emulated *transport.Emulated
	origin   runlog.Origin
	summary  runlog.NodeSummary
}

// simulation replaces what a run takes from the real world.
type simulation struct {
	listen func(p2p.Options) (transport.Network, error)
	// killed ends when the process is to die: the run then returns as soon as it can, and writes nothing more.
	killed context.Context
}

var errKilled = errors.New("the process was killed")

func (r *run) killed() bool { return r.simulation != nil && r.simulation.killed.Err() != nil }

func (p *plan) run(ctx context.Context) (*Summary, error) {
	// The caller's context asks for a drain. This one ends only if the run fails.
	work, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	r := &run{plan: p, abort: abort, subjects: map[string]bool{}, announced: map[string]string{}}
	defer r.close()
	if p.simulation != nil {
		defer context.AfterFunc(p.simulation.killed, func() { abort(errKilled) })()
	}
	for _, note := range p.notes() {
		r.tell(note)
	}

	starting, giveUp := context.WithCancel(work)
	defer giveUp()
	defer context.AfterFunc(ctx, giveUp)()
	switch err := r.start(starting); {
	case errors.Is(err, cluster.ErrFinished):
		return r.finishedAlready(), r.restoreScript()
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w before the run started", ErrInterrupted)
	case err != nil:
		return nil, err
	}

	defer context.AfterFunc(ctx, func() { r.cluster.Stop(cluster.Stop{Reason: r.briefName(r.Machine)}) })()
	if r.network != nil {
		r.network.Watch()
	}
	stopProgress := r.showProgress()
	stopMarking := r.markWhenWorthKeeping(work)
	stopAnswering := r.play(work)
	failure := r.finish(work)
	stopAnswering()
	stopMarking()
	stopProgress()
	if r.killed() {
		return nil, errKilled
	}
	return r.conclude(failure)
}

func (r *run) close() {
	if r.cluster != nil {
		r.cluster.Close()
	}
	for _, m := range r.members {
		if m.emulated != nil {
			m.emulated.Close()
		}
	}
	if r.network != nil {
		_ = r.network.Close() // the results are saved, and nothing more is owed to anyone
	}
	if r.folder != nil {
		r.folder.Release()
	}
}

// play runs every role to its end. The nodes then go on answering their peers until stop is called.
func (r *run) play(ctx context.Context) (stop func()) {
	answering, cancel := context.WithCancel(ctx)
	var playing, all sync.WaitGroup
	now := time.Now()
	savers := semaphore.NewWeighted(runlog.Writers)
	playing.Add(len(r.members))
	if r.clock != nil {
		r.clock.StartClock(now)
	}
	for _, m := range r.members {
		m.StartClock(now)
		all.Go(func() {
			if err := r.playOne(ctx, m, savers); err != nil {
				r.abort(err)
			}
			playing.Done()
			if m.Virtual == nil { // no machine is still at work, and unread frames belong to the clock's checkpoint
				m.answer(answering)
			}
		})
	}
	playing.Wait()
	return func() {
		cancel()
		all.Wait()
	}
}

func (r *run) playOne(ctx context.Context, m *member, savers *semaphore.Weighted) error {
	err := m.run(ctx)
	if r.killed() {
		return errKilled
	}
	if errors.Is(err, role.ErrHurried) {
		err = nil
	}
	if flushErr := m.Log.Flush(); err == nil {
		err = flushErr
	}
	m.summary = m.Summary()
	if err != nil {
		return err
	}
	if err := savers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer savers.Release(1)
	// Only the coordinator or the client adds results, and each has its own fields.
	return m.role.Conclude(ctx, &m.summary, &r.results)
}

// run plays the node's role. The virtual clock waits for a node that has failed, so that the others end with its error.
func (m *member) run(ctx context.Context) error {
	if m.Virtual == nil {
		return m.role.Run(ctx)
	}
	err := m.Virtual.Start(ctx)
	if errors.Is(err, virtual.ErrHalted) {
		return nil
	}
	if err == nil {
		err = m.role.Run(ctx)
	}
	if err == nil {
		m.Virtual.Leave()
	}
	return err
}

func (m *member) answer(ctx context.Context) {
	for ctx.Err() == nil {
		e, err := m.Link.Receive(ctx)
		if err != nil {
			return
		}
		m.role.Answer(e)
		if e.Frame != nil {
			e.Frame.Release()
		}
	}
}

// finish waits for the other machines, and returns why this one failed, if it did.
func (r *run) finish(ctx context.Context) error {
	r.cluster.NodesDone()
	r.flush(ctx)
	err := context.Cause(ctx)
	if err == nil {
		err = r.cluster.Finish(ctx, r.report())
	}
	if _, diverged := errors.AsType[role.DivergedError](err); diverged {
		r.cluster.Fail(err.Error())
	} else if err != nil {
		r.cluster.Fail("")
	}
	return err
}

// flush waits until the nodes' last frames have arrived, unless the run fails or is hurried.
func (r *run) flush(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.cluster.Hurry(), cancel)()
	for _, m := range r.members {
		if m.Link.Flush(ctx) != nil {
			return
		}
	}
}
