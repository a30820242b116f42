package codedserve

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// frontEnd stands between the client and the workers. It does the I/O of a dispatcher, which makes the decisions.
type frontEnd struct {
	role.Coordinator
	stateless
	*options
	test       learning.Shard
	dispatcher *dispatcher
	queries    int // taken so far
	fillerDue  int // groups whose cross traffic has not been asked for
	traffic    *rand.Rand
}

// newFrontEnd returns the role of the node after the last worker. If there is a test set, it
// scores the model and the estimates on it after the run.
func newFrontEnd(n *role.Node, o *options, test learning.Shard) role.Role {
	f := &frontEnd{
		Coordinator: role.NewCoordinator(n), options: o, test: test,
		traffic: rng.New(n.Seed, "cross traffic"),
	}
	f.dispatcher = newDispatcher(o.scheme, f.sendJob, f.sendReply)
	return f
}

// sendJob sends a worker a task. If cross traffic is due, the worker may be asked to send it to a random other.
func (f *frontEnd) sendJob(worker, task int, input []float32) {
	workers := f.options.Workers()
	tag := 0
	if f.fillerDue > 0 && workers > 1 && f.traffic.IntN(workers) == worker {
		f.fillerDue--
		other := (worker + 1 + f.traffic.IntN(workers-1)) % workers
		tag = 1 + other
	}
	f.Send(pack(wire.Job, task, tag, input), worker)
}

func (f *frontEnd) sendReply(query int, logits []float32, reconstructed bool) {
	tag := tagExact
	if reconstructed {
		tag = tagEstimate
	}
	f.Send(pack(wire.Result, query, tag, logits), f.client())
}

func (f *frontEnd) Run(ctx context.Context) error {
	for {
		r, err := f.Next(ctx, f.queries, f.dispatcher.next())
		switch {
		case errors.Is(err, role.ErrDeadline):
		case err != nil:
			return err
		case r.From == f.client() && r.Frame != nil && r.Frame.Kind == wire.Stop:
			f.Totals.Rounds = r.Frame.Round
			return errors.Join(f.SaveAll(nil, true), f.Record(f.Totals.Rounds-1, runlog.Metrics{}))
		default:
			if err := f.handle(r); err != nil {
				return err
			}
		}
		f.dispatcher.tick(f.Now())
		f.Publish()
	}
}

func (f *frontEnd) handle(r role.Reply) error {
	switch {
	case r.Frame == nil && r.From > f.ID:
		return nil
	case r.Frame == nil && r.Round == role.EveryJob:
		return f.giveUpTasks(r.From)
	case r.Frame == nil: // the task or its result was lost on the way
		f.Missed++
		f.dispatcher.result(f.Now(), r.From, r.Round, nil)
		return nil
	}
	defer r.Frame.Release()
	if r.From == f.client() {
		return f.takeQuery(r.Frame)
	}
	return f.takeResult(r.From, r.Frame)
}

// giveUpTasks handles the news that a worker will not answer what it was asked, as it is lost or has just joined.
func (f *frontEnd) giveUpTasks(worker int) error {
	lost := f.Lost(worker)
	f.dispatcher.setDown(f.Now(), worker, lost)
	if lost {
		f.Missed++
	}
	if len(f.dispatcher.usable()) == 0 {
		return errors.New("no worker is left")
	}
	return nil
}

func (f *frontEnd) takeQuery(frame *wire.Frame) error {
	_, input, err := unpack(frame, f.inputSize())
	if err != nil {
		f.sendReply(frame.Round, nil, false)
		return f.NoteRejection(f.queries, f.client(), err)
	}
	f.queries++
	if f.Background > 0 && f.queries%f.K == 0 {
		f.fillerDue++
	}
	f.dispatcher.submit(f.Now(), frame.Round, input)
	return nil
}

// takeResult passes a worker's result on. A bad one ends its task too, with no logits.
func (f *frontEnd) takeResult(worker int, frame *wire.Frame) error {
	_, logits, err := unpack(frame, f.outputs())
	f.dispatcher.result(f.Now(), worker, frame.Round, logits)
	if err != nil {
		return f.NoteRejection(f.queries, worker, err)
	}
	return nil
}

func (f *frontEnd) Conclude(ctx context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error {
	own.ModelSHA256 = flat.Digest(f.Served)
	if f.test.Len() == 0 {
		return nil
	}
	err := f.Model.Save(f.Log.Path(runlog.ModelFile), f.Served)
	if err == nil && f.Parity != nil {
		err = f.Model.Save(f.Log.Path("parity.safetensors"), f.Parity)
	}
	if err != nil {
		return err
	}
	return f.Cores.Do(ctx, func() error {
		tester := f.Model.NewLearner(learning.Assignment{Node: f.ID, Test: f.test, Fresh: true})
		metrics, err := tester.Evaluate(ctx, f.Served)
		if err != nil {
			return err
		}
		own.Accuracy = learning.Score(metrics).Value(learning.Accuracy)
		own.Loss = learning.Score(metrics).Value(learning.Loss)
		run.DegradedAccuracy, err = f.degradedAccuracy(f.test, f.Seed)
		return err
	})
}
