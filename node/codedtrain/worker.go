package codedtrain

import (
	"context"
	"encoding/binary"
	"io"
	"math"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/models/nn"
)

type worker struct {
	node.Worker
	*Options
	slots []computed // by slot mod T+1
	sum   []float64
}

// computed is a slot's gradients, each followed by its loss, for the parts that the worker holds.
type computed struct {
	slot  int
	parts [][]float32
}

// NewWorker returns a worker's role.
func NewWorker(n *node.Node, o *Options) node.Role {
	w := &worker{Worker: node.Worker{Node: n, Coordinator: o.Code.N, Straggler: o.Straggler}, Options: o, sum: make([]float64, o.Task.Arch.Size+1)}
	for range o.Code.T + 1 {
		w.slots = append(w.slots, computed{-1, make([][]float32, o.Code.S+1)})
	}
	return w
}

func (w *worker) Run(ctx context.Context) error {
	return w.Serve(ctx, w, func(frames []*wire.Frame) error { return w.work(ctx, frames) })
}

// work answers the newest job. Older ones are past answering, but those in its block must still be computed.
func (w *worker) work(ctx context.Context, frames []*wire.Frame) (err error) {
	jobs := make([]job, len(frames))
	for i, f := range frames {
		if jobs[i], err = w.decode(f.Payload); err != nil {
			return w.Refuse(err)
		}
	}
	newest := jobs[len(jobs)-1]
	var result *wire.Frame
	err = w.Work(ctx, &w.Time.Train, func(trainer *nn.Trainer) error {
		for _, j := range jobs {
			if j.slot < newest.first || j.slot > newest.slot {
				continue
			}
			if err := w.compute(trainer, j); err != nil {
				return err
			}
		}
		result = w.combine(frames[len(frames)-1].Round, newest)
		return nil
	})
	if err != nil {
		return err
	}
	if result == nil { // it has missed an earlier job of this block
		w.Tell(wire.Missed, newest.slot, w.Coordinator)
		return nil
	}
	w.Reply(newest.slot, result)
	if newest.slot < w.Totals.Rounds { // it was issued again
		return nil
	}
	w.Totals.Rounds = newest.slot + 1
	return w.Record(newest.slot, runlog.Metrics{})
}

func (w *worker) compute(trainer *nn.Trainer, j job) error {
	c, batch := &w.slots[j.slot%len(w.slots)], w.Task.Batch
	c.slot = j.slot
	for i, part := range w.Code.Parts(w.ID) {
		// Every holder of a part must get the same gradient, so dropout is keyed by the part.
		b := nn.Batch{Data: w.Train.Set, Indices: j.samples[part*batch:][:batch], Noise: rng.New(w.Seed, "dropout", part, j.slot)}
		loss, gradient, err := trainer.Gradient(w.Task.Arch, j.params, b)
		if err != nil {
			return err
		}
		c.parts[i] = append(append(c.parts[i][:0], gradient...), float32(loss))
	}
	return nil
}

// combine returns the message for a job, or nil if a slot of its block has not been computed.
func (w *worker) combine(serial int, j job) *wire.Frame {
	clear(w.sum)
	for slot := j.first; slot <= j.slot; slot++ {
		c := w.slots[slot%len(w.slots)]
		if c.slot != slot {
			return nil
		}
		for i, part := range w.Code.Parts(w.ID) {
			coefficient, sum := w.Code.Coefficient(j.slot-slot, part, w.ID), w.sum[:len(c.parts[i])]
			for at, g := range c.parts[i] {
				sum[at] += coefficient * float64(g)
			}
		}
	}
	f := wire.New(wire.Header{Kind: wire.Result, Round: serial}, w.ResultSize())
	f.Payload = f.Payload[:w.ResultSize()]
	for i, v := range w.sum {
		binary.LittleEndian.PutUint64(f.Payload[8*i:], math.Float64bits(v))
	}
	return f
}

// A worker has nothing to save: checkpoints are taken between blocks.
func (*worker) Save(io.Writer) error    { return nil }
func (*worker) Restore(io.Reader) error { return nil }
func (*worker) Settle() error           { return nil }

// Forget implements node.WorkerState.
func (w *worker) Forget() {
	for i := range w.slots {
		w.slots[i].slot = -1
	}
}

func (*worker) Conclude(context.Context, *runlog.NodeSummary, *runlog.ModeResults) error { return nil }
