package codedserve

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/store/runlog"
)

// options is what the client, the front end and the workers have in common.
type options struct {
	scheme
	Model learning.Predictor
	// Served is the model's vector, and Parity that of the parity model, which has the same architecture.
	Served, Parity []float32

	Straggler  role.Straggler
	Background int // bytes of cross traffic per group
	// Corrupt workers add Gaussian noise of deviation Noise to their answers.
	Corrupt []int
	Noise   float64
}

// frontEnd returns the id of the node that codes the queries.
func (o *options) frontEnd() int { return o.Workers() }

// client returns the id of the node that sends the queries.
func (o *options) client() int { return o.Workers() + 1 }

func (o *options) inputSize() int {
	shape := o.Model.Schema().Shape
	return shape[0] * shape[1] * shape[2]
}

func (o *options) classes() int { return len(o.Model.Schema().Classes) }

// maxPayload returns the largest payload that a node sends.
func (o *options) maxPayload() int {
	return max(4+4*o.inputSize(), 4+4*o.classes(), o.Background)
}

// Jobs and results are a 32-bit word and then floats, and their Round is the query's or task's
// number. In a job for a worker, the word is 1 + the worker to send filler to, or 0. In a result
// for the client, it is 1 for an estimate; there are no floats if no worker could answer.
func pack(kind wire.Kind, number, word int, values []float32) *wire.Frame {
	f := wire.New(wire.Header{Kind: kind, Round: number}, 4+4*len(values))
	f.Payload = append(binary.LittleEndian.AppendUint32(f.Payload, uint32(word)), rawfloat.Bytes(values)...)
	return f
}

// unpack returns a copy of the values.
func unpack(f *wire.Frame, count int) (word int, values []float32, err error) {
	if values, err = sparse.Values(f.Payload[min(4, len(f.Payload)):], count); err != nil {
		return 0, nil, err
	}
	return int(binary.LittleEndian.Uint32(f.Payload)), slices.Clone(values), nil
}

type frontEnd struct {
	role.Coordinator
	stateless
	*options
	test       learning.Shard
	dispatcher *dispatcher
	queries    int
	fillerDue  int // groups whose cross traffic has not been asked for
	traffic    *rand.Rand
}

// newFrontEnd returns the role of the node after the last worker. If there is a test set, it
// scores the model and the estimates on it after the run.
func newFrontEnd(n *role.Node, o *options, test learning.Shard) role.Role {
	f := &frontEnd{Coordinator: role.NewCoordinator(n), options: o, test: test, traffic: rng.New(n.Seed, "cross traffic")}
	f.dispatcher = newDispatcher(o.scheme, f.sendJob, func(query int, logits []float32, reconstructed bool) {
		f.Send(pack(wire.Result, query, map[bool]int{true: 1}[reconstructed], logits), o.client())
	})
	return f
}

func (f *frontEnd) sendJob(worker, task int, input []float32) {
	filler, workers := 0, f.options.Workers()
	if f.fillerDue > 0 && workers > 1 && f.traffic.IntN(workers) == worker {
		f.fillerDue, filler = f.fillerDue-1, 1+(worker+1+f.traffic.IntN(workers-1))%workers
	}
	f.Send(pack(wire.Job, task, filler, input), worker)
}

func (f *frontEnd) Run(ctx context.Context) error {
	for {
		r, err := f.Next(ctx, f.queries, f.dispatcher.next())
		if err == nil && r.Frame != nil && r.Frame.Kind == wire.Stop && r.From == f.client() {
			f.Totals.Rounds = r.Frame.Round
			return errors.Join(f.SaveAll(nil, true), f.Record(f.Totals.Rounds-1, runlog.Metrics{}))
		}
		if err == nil {
			err = f.handle(r)
		}
		if err != nil && !errors.Is(err, role.ErrDeadline) {
			return err
		}
		f.dispatcher.tick(time.Now())
		f.Publish()
	}
}

func (f *frontEnd) handle(r role.Reply) error {
	if r.Frame == nil && r.From < f.ID {
		if f.dispatcher.setDown(time.Now(), r.From, f.Lost(r.From)); f.Lost(r.From) {
			f.Missed++
		}
		if len(f.dispatcher.usable()) == 0 {
			return errors.New("no worker is left")
		}
	}
	if r.Frame == nil {
		return nil
	}
	defer r.Frame.Release()
	if r.From != f.client() {
		_, logits, err := unpack(r.Frame, f.classes())
		if f.dispatcher.result(time.Now(), r.From, r.Frame.Round, logits); err != nil {
			return f.NoteRejection(f.queries, r.From, err)
		}
		return nil
	}
	_, input, err := unpack(r.Frame, f.inputSize())
	if err != nil {
		f.dispatcher.reply(r.Frame.Round, nil, false)
		return f.NoteRejection(f.queries, r.From, err)
	}
	if f.queries++; f.Background > 0 && f.queries%f.K == 0 {
		f.fillerDue++
	}
	f.dispatcher.submit(time.Now(), r.Frame.Round, input)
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
