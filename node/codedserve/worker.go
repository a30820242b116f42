package codedserve

import (
	"context"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// stateless is for the roles here, none of which is ever resumed.
type stateless struct{}

func (stateless) Save(io.Writer) error    { return nil }
func (stateless) Restore(io.Reader) error { return nil }

// worker runs its model on each input that it gets. It cannot tell a coded input from a plain one.
type worker struct {
	role.Worker
	stateless
	*options
	jobs  int        // answered so far; whether it straggles is drawn for each
	noise *rand.Rand // nil for an honest worker
}

func newWorker(n *role.Node, o *options) role.Role {
	w := &worker{Worker: role.Worker{Node: n, Coordinator: o.frontEnd(), Straggler: o.Straggler}, options: o}
	if slices.Contains(o.Corrupt, n.ID) {
		w.noise = rng.New(n.Seed, "corruption", n.ID)
	}
	return w
}

// modelOf returns the model that a worker runs.
func (o *options) modelOf(worker int) []float32 {
	if o.Name == parity && worker == o.K {
		return o.Parity
	}
	return o.Served
}

func (w *worker) Run(ctx context.Context) error {
	return w.Serve(ctx, nil, func(jobs []*wire.Frame) error {
		for _, job := range jobs {
			if err := w.answer(ctx, job); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *worker) answer(ctx context.Context, job *wire.Frame) error {
	filler, input, err := unpack(job, w.inputSize())
	if err != nil { // such as a mix of queries that overflowed
		w.Send(pack(wire.Result, job.Round, 0, nil), w.Coordinator)
		return w.NoteRejection(w.jobs, w.Coordinator, err)
	}
	if to := filler - 1; to >= 0 && to < w.Workers() && to != w.ID {
		w.sendFiller(to, job.Round)
	}
	var logits []float32
	predict := func() (err error) {
		logits, err = w.Model.Logits(nil, w.modelOf(w.ID), input)
		return err
	}
	// One input is to a worker here what a round is to one that trains.
	if err := w.Practise(ctx, func() error { return w.Work(ctx, &w.Time.Evaluate, predict) }, nil); err != nil {
		return err
	}
	if w.noise != nil {
		for i := range logits {
			logits[i] += float32(w.Noise * w.noise.NormFloat64())
		}
	}
	w.Reply(w.jobs, pack(wire.Result, job.Round, 0, logits))
	w.jobs++
	return nil
}

// sendFiller sends another worker the cross traffic of one group.
func (w *worker) sendFiller(to, task int) {
	f := wire.New(wire.Header{Kind: wire.Filler, Round: task}, w.Background)
	f.Payload = f.Payload[:w.Background]
	clear(f.Payload)
	w.Send(f, to)
}

func (*worker) Conclude(context.Context, *runlog.NodeSummary, *runlog.ModeResults) error { return nil }
