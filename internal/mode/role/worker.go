package role

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
)

// Worker is the part of a role that takes jobs from a coordinator.
type Worker struct {
	*Node
	Coordinator int
	Straggler   Straggler
	// Parting, if set, takes the payload of a Stop that has one. It is called before the last
	// checkpoint is saved, so a worker that has that checkpoint has also dealt with the payload.
	Parting func(payload []byte) error
	// KeepsJobs is set if a job is still of use after its round.
	KeepsJobs bool

	late   lateReplies
	state  WorkerState
	jobs   []*wire.Frame // that have not been worked on, oldest first
	giveUp time.Time     // when to stop waiting for the coordinator; zero unless it is lost
}

// WorkerState is what a worker keeps from round to round.
type WorkerState interface {
	runlog.State
	// Settle logs what the worker still holds back, as no more jobs will come for its last round.
	Settle() error
	// Forget puts the state back to what it is before the first round.
	Forget() error
}

// Answer implements Role. A worker that has stopped tells a restarted coordinator not to wait for it.
func (w *Worker) Answer(e transport.Event) {
	switch {
	case e.Frame == nil:
	case e.Frame.Kind == wire.Rewind:
		w.Tell(wire.At, e.Frame.Round, w.Coordinator)
	case e.Frame.Kind == wire.Job, e.Frame.Kind == wire.Dropped:
		w.Tell(wire.Missed, e.Frame.Round, w.Coordinator)
	}
}

// Serve calls work with the jobs that have come, oldest first, until the coordinator says
// stop. The frames are released after it. state is saved when the coordinator says so; it may be nil.
func (w *Worker) Serve(ctx context.Context, state WorkerState, work func(jobs []*wire.Frame) error) error {
	w.state = state
	if w.Modelless { // the model comes with every job
		w.Modelless = false
		w.Adopted++
	}
	defer w.dropJobs()
	defer w.late.cancel()
	for {
		err := w.step(ctx, work)
		if errors.Is(err, errStopped) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// errStopped ends Serve without a failure.
var errStopped = errors.New("told to stop")

// step handles one event, or if none is ready, the jobs.
func (w *Worker) step(ctx context.Context, work func(jobs []*wire.Frame) error) error {
	if e, ready := transport.Poll(w.Link); ready {
		return w.handle(e)
	}
	if len(w.jobs) > 0 {
		defer w.Publish()
		defer w.dropJobs()
		return work(w.jobs)
	}
	e, err := w.Receive(ctx, w.giveUp)
	if errors.Is(err, ErrDeadline) {
		return fmt.Errorf("%s lost the coordinator, which was not back after %v (network.patience)",
			w.Name(w.ID), w.Patience)
	} else if err != nil {
		return err
	}
	return w.handle(e)
}

func (w *Worker) dropJobs() {
	for _, job := range w.jobs {
		job.Release()
	}
	w.jobs = w.jobs[:0]
}

func (w *Worker) handle(e transport.Event) error {
	if e.Frame != nil {
		defer e.Frame.Release()
	}
	switch {
	case e.From != w.Coordinator:
		return nil
	case e.Kind == transport.Lost:
		return w.loseCoordinator()
	case e.Kind == transport.Joined:
		return w.regainCoordinator()
	case e.Kind == transport.Rejected:
		w.Send(wire.New(wire.Header{Kind: wire.Missed, Round: w.Totals.Rounds, Degree: unreadJob}, 0), w.Coordinator)
		return w.NoteRejection(w.Totals.Rounds, w.Coordinator, e.Err)
	}
	round := e.Frame.Round
	switch e.Frame.Kind {
	case wire.Job:
		w.jobs = append(w.jobs, e.Frame.Hold())
	case wire.Dropped:
		w.Tell(wire.Missed, round, w.Coordinator)
	case wire.Missed: // the coordinator has withdrawn them
		w.dropJobs()
	case wire.Rewind:
		w.dropJobs()
		w.late.cancel()
		w.Tell(wire.At, round, w.Coordinator)
		return w.rewind(round)
	case wire.Save:
		return w.save(round, nil)
	case wire.Stop:
		if err := w.save(round, e.Frame.Payload); err != nil {
			return err
		}
		return errStopped
	}
	return nil
}

// loseCoordinator starts the wait for the coordinator's return, unless the config says to abort.
func (w *Worker) loseCoordinator() error {
	if err := w.Note(w.Totals.Rounds, "lost", w.Coordinator, ""); err != nil {
		return err
	}
	if w.AbortOnLoss {
		return fmt.Errorf(`%s lost the coordinator, and faults.on_loss is "abort"`, w.Name(w.ID))
	}
	w.giveUp = w.Now().Add(w.Patience)
	w.Announce("coordinator", fmt.Sprintf("this machine has lost the coordinator, and waits for it for up to %v "+
		"(network.patience); if it has died, start it again with --resume", w.Patience))
	return nil
}

func (w *Worker) regainCoordinator() error {
	if w.giveUp.IsZero() {
		return nil
	}
	w.giveUp = time.Time{}
	w.Announce("coordinator", "the coordinator is back")
	return w.Note(w.Totals.Rounds, "back", w.Coordinator, "")
}

// save takes the checkpoint of a round. A job from before it that is still to do is usually too late to be of use.
// On the virtual clock it is done all the same, as it would be if no checkpoint were due.
func (w *Worker) save(round int, parting []byte) error {
	if w.Virtual == nil && !w.KeepsJobs {
		w.dropJobs()
	}
	if err := w.rewind(round); err != nil {
		return err
	}
	w.Totals.Rounds = round
	if len(parting) > 0 && w.Parting != nil {
		if err := w.Parting(parting); err != nil {
			return err
		}
	}
	var unread []transport.Event
	for _, job := range w.jobs {
		unread = append(unread, transport.Event{From: w.Coordinator, Frame: job})
	}
	return w.Checkpoint(w.state, unread...)
}

// rewind forgets the rounds after a given one, if the worker has done any.
func (w *Worker) rewind(round int) error {
	if w.state == nil {
		return nil
	}
	if err := w.state.Settle(); err != nil || w.Totals.Rounds <= round {
		return err
	}
	if err := w.Log.Flush(); err != nil {
		return err
	}
	if err := w.state.Forget(); err != nil {
		return err
	}
	origin, err := w.Log.Load(round, w.state)
	if err != nil {
		return err
	}
	// The clock and the count of restarts go on, whatever happens to the rounds.
	origin.Totals.Seconds = w.Seconds
	origin.Totals.Rejoined = w.Rejoined
	w.Control.Saved(-1, w.Log.Checkpoints()...)
	return w.Begin(origin)
}

// Refuse drops a job that makes no sense, and tells the coordinator not to wait for its result.
func (w *Worker) Refuse(job *wire.Frame, reason error) error {
	w.Tell(wire.Missed, job.Round, w.Coordinator)
	return w.NoteRejection(w.Totals.Rounds, w.Coordinator, reason)
}

// Reply sends and releases a result. If the worker straggles at this turn, the result is held back while the worker goes on.
func (w *Worker) Reply(turn int, f *wire.Frame) { w.ReplyWith(turn, f, nil) }

// ReplyWith is Reply with more bytes at the end of the payload. They are no part of the algorithm, nor of BytesSent.
func (w *Worker) ReplyWith(turn int, f *wire.Frame, uncounted []byte) {
	defer f.Release()
	size := f.Size()
	f.Payload = append(f.Payload, uncounted...)
	sent := w.expose(f, w.Coordinator, size)
	defer sent.Release()
	switch late := w.Straggler.at(w.Seed, w.ID, turn); {
	case !late:
		w.Link.Send(w.Coordinator, sent)
	case w.Virtual != nil:
		w.Virtual.SendLate(w.Coordinator, sent, w.Straggler.Delay)
	default:
		w.late.send(w.Link, w.Coordinator, sent.Hold(), w.Straggler.Delay)
	}
}
