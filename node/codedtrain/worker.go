package codedtrain

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// worker computes the gradients of its S+1 parts of each slot, and answers with one combination of those of
// all open slots. A block has at most T+1 slots, so that is how many it keeps.
type worker struct {
	role.Worker
	*options
	slots []computed // by slot mod T+1
	sum   []float64  // scratch space for a result
	// logged is the slots up to its last line. Totals.Rounds is more after the checkpoint of a slot that it has not done.
	logged int
}

// computed is a slot's gradients, each followed by its loss, for the parts that the worker holds.
type computed struct {
	slot  int // −1 for none
	parts [][]float32
}

func newWorker(n *role.Node, o *options) role.Role {
	w := &worker{
		Worker:  role.Worker{Node: n, Coordinator: o.Code.N, Straggler: o.Straggler},
		options: o,
		sum:     make([]float64, o.size()+1),
	}
	for range o.Code.T + 1 {
		w.slots = append(w.slots, computed{slot: -1, parts: make([][]float32, o.Code.S+1)})
	}
	return w
}

func (w *worker) Run(ctx context.Context) error {
	return w.Serve(ctx, w, func(frames []*wire.Frame) error { return w.work(ctx, frames) })
}

// work answers the newest job. Older ones are past answering, but those in its block must still be computed.
func (w *worker) work(ctx context.Context, frames []*wire.Frame) error {
	jobs := make([]job, len(frames))
	for i, f := range frames {
		j, err := w.decode(f.Payload)
		if err != nil {
			return w.Refuse(frames[len(frames)-1], err)
		}
		jobs[i] = j
	}
	newest := jobs[len(jobs)-1]
	serial := frames[len(frames)-1].Round
	for _, j := range jobs {
		if j.slot < newest.first || j.slot > newest.slot {
			continue
		}
		compute := func() error { return w.Work(ctx, &w.Time.Train, func() error { return w.compute(j) }) }
		if err := w.Practise(ctx, compute, nil); err != nil {
			return err
		}
	}
	var result *wire.Frame
	err := w.Work(ctx, &w.Time.Train, func() error {
		result = w.combine(serial, newest)
		return nil
	})
	if err != nil {
		return err
	}
	if result == nil { // it has missed an earlier job of this block
		w.Tell(wire.Missed, serial, w.Coordinator)
		return nil
	}
	w.Reply(newest.slot, result)
	if w.Virtual == nil { // every slot before a checkpoint is decoded, and a restarted master may have gone back
		w.logged = w.Totals.Rounds
	}
	if newest.slot < w.logged { // it was issued again
		return nil
	}
	w.logged = newest.slot + 1
	w.Totals.Rounds = max(w.Totals.Rounds, w.logged)
	return w.Record(newest.slot, runlog.Metrics{})
}

// compute keeps the gradients of this worker's parts of a job.
func (w *worker) compute(j job) error {
	c := &w.slots[j.slot%len(w.slots)]
	c.slot = j.slot
	for i, part := range w.Code.Parts(w.ID) {
		samples := learning.Shard{Set: w.Samples.Set, Indices: j.samples[part*w.Batch:][:w.Batch]}
		// Every holder of a part must get the same gradient, so dropout is keyed by the part.
		dropout := rng.New(w.Seed, "dropout", part, j.slot)
		gradient, loss, err := w.Model.Gradient(c.parts[i][:0], j.params, samples, dropout)
		if err != nil {
			return err
		}
		c.parts[i] = append(gradient, float32(loss))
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
			coefficient := w.Code.Coefficient(j.slot-slot, part, w.ID)
			sum := w.sum[:len(c.parts[i])]
			for at, g := range c.parts[i] {
				sum[at] += float64(coefficient * float64(g)) // the conversion keeps arm64 from fusing
			}
		}
	}
	f := wire.New(wire.Header{Kind: wire.Result, Round: serial}, w.resultSize())
	f.Payload = f.Payload[:w.resultSize()]
	for i, v := range w.sum {
		binary.LittleEndian.PutUint64(f.Payload[8*i:], math.Float64bits(v))
	}
	return f
}

func (*worker) Settle() error { return nil }

// Forget implements role.WorkerState.
func (w *worker) Forget() error {
	for i := range w.slots {
		w.slots[i].slot = -1
	}
	return nil
}

func (*worker) Conclude(context.Context, *runlog.NodeSummary, *runlog.ModeResults) error { return nil }
