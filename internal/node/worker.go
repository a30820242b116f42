package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/wire"
)

// Worker is the part of a role that takes jobs from a coordinator.
type Worker struct {
	*Node
	Coordinator int
	Straggler   Straggler
}

// Answer implements Role. Nobody asks a worker anything once it has stopped.
func (*Worker) Answer(transport.Event) {}

// Serve calls work with the jobs that have come, oldest first, until the coordinator says
// stop. The frames are released after it. state is saved when the coordinator says so; it may be nil.
func (w *Worker) Serve(ctx context.Context, state runlog.State, work func(jobs []*wire.Frame) error) error {
	var jobs []*wire.Frame
	release := func() {
		for _, job := range jobs {
			job.Release()
		}
		jobs = jobs[:0]
	}
	defer release()
	for {
		e, ready := transport.Poll(w.Link)
		var err error
		if !ready && len(jobs) > 0 {
			err = work(jobs)
			release()
			w.Publish()
		} else {
			if !ready {
				e, err = w.Link.Receive(ctx)
			}
			if err == nil {
				jobs, err = w.handle(e, jobs, state)
			}
		}
		if errors.Is(err, errStopped) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var errStopped = errors.New("told to stop")

func (w *Worker) handle(e transport.Event, jobs []*wire.Frame, state runlog.State) ([]*wire.Frame, error) {
	t := w.Totals.Rounds
	if e.Frame != nil {
		defer e.Frame.Release()
	}
	switch {
	case e.From != w.Coordinator || e.Kind == transport.Joined:
	case e.Kind == transport.Lost:
		return jobs, errors.Join(fmt.Errorf("%s lost the coordinator, and cannot go on without it", w.Name(w.ID)), w.Note(t, "lost", e.From, ""))
	case e.Kind == transport.Rejected:
		return jobs, w.Refuse(e.Err)
	case e.Frame.Kind == wire.Job:
		return append(jobs, e.Frame.Hold()), nil
	case e.Frame.Kind == wire.Save || e.Frame.Kind == wire.Stop:
		w.Totals.Rounds = e.Frame.Round
		if err := w.Checkpoint(state); err != nil || e.Frame.Kind == wire.Save {
			return jobs, err
		}
		return jobs, errStopped
	}
	return jobs, nil
}

// Refuse drops a job that makes no sense, and tells the coordinator not to wait for its result.
func (w *Worker) Refuse(reason error) error {
	w.Tell(wire.Missed, w.Totals.Rounds, w.Coordinator)
	return w.NoteRejection(w.Totals.Rounds, w.Coordinator, reason)
}

// Reply sends and releases a result. If the worker straggles at this turn, the result is held back while the worker goes on.
func (w *Worker) Reply(turn int, f *wire.Frame) {
	if !w.Straggler.at(w.Seed, w.ID, turn) {
		w.Send(f, w.Coordinator)
		return
	}
	w.BytesSent += int64(f.Size())
	link, to := w.Link, w.Coordinator
	time.AfterFunc(w.Straggler.Delay, func() {
		link.Send(to, f)
		f.Release()
	})
}
