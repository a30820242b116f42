package federated

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
)

// options is what the coordinator and the clients have in common.
type options struct {
	Model learning.Model
	// Levels are the sub-models, smallest first. FedAvg has one, the whole model.
	Levels  []*level
	LevelOf []int // by client
	ScaleFL bool
	// Calibration gives ScaleFL's level files their running statistics.
	Calibration learning.Shard

	SampleRate    float64
	Uniform       bool // or else clients count by their samples
	Keep          float64
	ErrorFeedback bool
	Deadline      time.Duration // 0: none
	// AskClients makes every client score the model on its own held-out samples, at evaluations.
	AskClients bool
	Straggler  role.Straggler
}

// sampled returns how many clients a round has.
func (o *options) sampled() int { return max(1, floorOf(o.SampleRate, len(o.LevelOf))) }

// clientsOf counts the clients of a level.
func (o *options) clientsOf(level int) (count int) {
	for _, own := range o.LevelOf {
		if own == level {
			count++
		}
	}
	return count
}

// floorOf returns floor(share·n), where 0.29·100 is 29 and not 28.
func floorOf(share float64, n int) int { return int(share*float64(n) + 1e-9) }

// maxNamedMetrics is the most bytes that a learner's metrics take as JSON, where one byte of a name can become six.
const maxNamedMetrics = learning.MaxMetrics * (6*learning.MaxMetricName + 100)

// maxPayload returns the largest payload that a node sends.
func (o *options) maxPayload() int { return 8*o.Model.Layout().Size + 1024 + maxNamedMetrics }

// A job's payload is its kind as 32 bits, and then the sub-model. A result's is a report. After training, the
// change follows as a sparse.Vector. After evaluating, a learner that is no classifier adds its metrics as JSON.
type jobKind uint32

const (
	train jobKind = iota
	evaluate
)

const jobKindSize = 4

// kindOf returns the kind that a job or a result begins with.
func kindOf(payload []byte) jobKind { return jobKind(binary.LittleEndian.Uint32(payload)) }

type report struct {
	Kind     jobKind
	Samples  uint32
	Loss     float64
	Accuracy float64
}

const reportSize = 24

var errNotFinite = errors.New("it holds NaN or infinity")

// newResult returns a result with room for so many bytes after its report.
func newResult(t int, r report, size int) *wire.Frame {
	f := wire.New(wire.Header{Kind: wire.Result, Round: t}, reportSize+size)
	f.Payload, _ = binary.Append(f.Payload, binary.LittleEndian, r) // a report has a fixed size
	return f
}

func parseResult(payload []byte) (r report, rest []byte, err error) {
	n, err := binary.Decode(payload, binary.LittleEndian, &r)
	switch {
	case err != nil || r.Samples == 0:
		err = errors.New("it is cut short or empty")
	case !learning.Finite(r.Loss) || math.Abs(r.Loss) > math.MaxFloat32 || !(r.Accuracy >= 0 && r.Accuracy <= 100):
		err = errNotFinite
	}
	return r, payload[n:], err
}
