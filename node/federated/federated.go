// Package federated is FedAvg and ScaleFL: a coordinator sends the model, or a part of it,
// to sampled clients, and adds up the changes that they send back.
package federated

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/models/nn"
)

// Options is what the coordinator and the clients have in common.
type Options struct {
	Task *node.Task
	// Levels are the sub-models, smallest first. FedAvg has one, the whole model.
	Levels  []*Level
	LevelOf []int // by client
	ScaleFL bool

	SampleRate    float64
	Uniform       bool // or else clients count by their samples
	Keep          float64
	ErrorFeedback bool
	Deadline      time.Duration // 0: none
	Distill       nn.Distillation
	// AskClients makes every client score the model on its own held-out samples, at evaluations.
	AskClients bool
	Straggler  node.Straggler
}

// Sampled returns how many clients a round has.
func (o *Options) Sampled() int { return max(1, floorOf(o.SampleRate, len(o.LevelOf))) }

// floorOf returns floor(share·n), where 0.29·100 is 29 and not 28.
func floorOf(share float64, n int) int { return int(share*float64(n) + 1e-9) }

// MaxPayload returns the largest payload that a node sends.
func (o *Options) MaxPayload() int { return 8*o.Task.Arch.Size + 1024 }

// A job's payload is its errand as 32 bits, and then the sub-model. A result's is a
// report, and after training the change as a sparse.Vector.
type errand uint32

const (
	train errand = iota
	evaluate
)

type report struct {
	Errand   errand
	Samples  uint32
	Loss     float64
	Accuracy float64
}

var errNotFinite = errors.New("it holds NaN or infinity")

func newResult(t int, r report, size int) *wire.Frame {
	f := wire.New(wire.Header{Kind: wire.Result, Round: t}, binary.Size(r)+size)
	f.Payload, _ = binary.Append(f.Payload, binary.LittleEndian, r) // a report has a fixed size
	return f
}

func parseResult(payload []byte) (r report, rest []byte, err error) {
	n, err := binary.Decode(payload, binary.LittleEndian, &r)
	switch {
	case err != nil || r.Samples == 0:
		err = errors.New("it is cut short or empty")
	case !node.Finite(r.Loss) || math.Abs(r.Loss) > math.MaxFloat32 || !(r.Accuracy >= 0 && r.Accuracy <= 100):
		err = errNotFinite
	}
	return r, payload[n:], err
}
