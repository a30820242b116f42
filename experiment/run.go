package experiment

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/starling-learn/starling/internal/cluster"
	"github.com/starling-learn/starling/internal/node"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/transport/p2p"
)

const (
	saveInterval     = time.Minute
	progressInterval = 200 * time.Millisecond
	linkReminder     = 20 * time.Second
	// maxSubjects bounds the notices about single nodes. Their events.jsonl have the rest.
	maxSubjects = 24
)

// run is a plan under way.
type run struct {
	*plan
	folder  *runlog.Folder
	network *p2p.Network // nil on the memory transport
	cluster *cluster.Cluster
	members []*member
	abort   context.CancelCauseFunc

	mu       sync.Mutex // for the callbacks, and results
	subjects map[string]bool
	results  runlog.ModeResults
}

// member is one of this machine's nodes.
type member struct {
	*node.Node
	role    node.Role
	summary runlog.NodeSummary
}

func (p *plan) run(ctx context.Context) (*Summary, error) {
	// The caller's context asks for a drain. This one ends only if the run fails.
	work, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	r := &run{plan: p, abort: abort, subjects: map[string]bool{}}
	defer r.close()
	for _, note := range p.data.notes {
		r.notify("", note)
	}
	if err := r.start(ctx); ctx.Err() != nil && err != nil {
		return nil, fmt.Errorf("%w before the run started", ErrInterrupted)
	} else if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { r.cluster.Stop(cluster.Stop{Reason: fmt.Sprint("machine ", r.Machine)}) })()
	if r.network != nil {
		r.network.Watch()
	}
	stopProgress := r.showProgress()
	stopAnswering := r.play(work)
	reports, failure := r.finish(work)
	stopAnswering()
	stopProgress()
	return r.summarise(reports, failure)
}

func (r *run) close() {
	if r.cluster != nil {
		r.cluster.Close()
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
	now, savers := time.Now(), semaphore.NewWeighted(runlog.Writers)
	playing.Add(len(r.members))
	for _, m := range r.members {
		m.StartClock(now)
		all.Go(func() {
			if err := r.playOne(ctx, m, savers); err != nil {
				r.abort(err)
			}
			playing.Done()
			for e, err := m.Link.Receive(answering); err == nil && answering.Err() == nil; e, err = m.Link.Receive(answering) {
				if m.role.Answer(e); e.Frame != nil {
					e.Frame.Release()
				}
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
	err := m.role.Run(ctx)
	if flushErr := m.Log.Flush(); err == nil {
		err = flushErr
	}
	if m.summary = (runlog.NodeSummary{ID: m.ID, Totals: m.Totals}); err != nil {
		return err
	}
	if err := savers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer savers.Release(1)
	// Only the coordinator or the client adds results, and each has its own fields.
	return m.role.Conclude(ctx, &m.summary, &r.results)
}

// finish waits for the other machines, and returns their reports and why this one failed, if it did.
func (r *run) finish(ctx context.Context) ([][]byte, error) {
	err := context.Cause(ctx)
	for _, m := range r.members {
		if err == nil {
			err = m.Link.Flush(ctx)
		}
	}
	var reports [][]byte
	if err == nil {
		reports, err = r.cluster.Finish(ctx, r.report())
	}
	if err == nil {
		return reports, nil
	}
	fatal := ""
	if _, diverged := errors.AsType[node.DivergedError](err); diverged {
		fatal = err.Error()
	}
	return r.cluster.Leave(fatal), err
}

// notify passes a message on, unless one on the same subject has been. An empty subject is always new.
func (r *run) notify(subject, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Notice == nil || subject != "" && (r.subjects[subject] || len(r.subjects) >= maxSubjects) {
		return
	}
	r.subjects[subject] = true
	r.Notice(message)
}

func (r *run) ownProgress() cluster.Progress {
	p := cluster.Progress{Round: -1}
	for _, m := range r.members {
		p = p.Add(m.Progress())
	}
	return p
}

func (r *run) showProgress() (stop func()) {
	show := func() {
		whole := r.cluster.WholeProgress()
		if r.Progress == nil || whole.Round < 0 {
			return
		}
		p := Progress{Round: whole.Round, Rounds: r.rounds(), BytesSent: whole.BytesSent}
		if whole.Evaluated > 0 {
			p.Accuracy = new(whole.AccuracySum / float64(whole.Evaluated))
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Progress(p)
	}
	ticker, quit := time.NewTicker(progressInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				show()
			case <-quit:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		quit <- struct{}{}
		show()
	}
}
