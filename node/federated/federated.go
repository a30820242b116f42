package federated

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/mode/attack"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/node"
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
	Buffer        int           // FedBuff's K; 0: a round waits for all its clients
	Proximal      float64       // FedProx's μ, which the learners apply
	Rule          *rule         // nil: the model moves by the mean change
	Secure        *security     // nil: the coordinator gets each change as it is
	// Robust is nil without a robust rule, and Attack without simulated liars.
	Robust *aggregate.Robust
	Attack *attack.Attack
	// NodeClip is above 0 under privacy.unit = "node". ScoresWithheld is set under either unit.
	NodeClip       float64
	ScoresWithheld bool
	// OwnFiles is set if every client has files of its own.
	OwnFiles bool
	// Counted is set if the learners have tallies, as the built-in ones do. Classes is then theirs, or 0 for regression.
	Counted bool
	Classes int
	// AskClients makes every client score the model on its own held-out samples, at evaluations.
	AskClients bool
	// Validates is set if data.validation holds samples out.
	Validates bool
	// ClientsScoreLevels gives each level the scores of its own clients, for learners that bring their own data.
	ClientsScoreLevels bool
	Straggler          role.Straggler
}

// sampled returns how many clients a round has, or with a buffer, how many are at work.
func (o *options) sampled() int { return max(1, floorOf(o.SampleRate, len(o.LevelOf))) }

// sample returns the clients of round t, in id order.
func (o *options) sample(seed int64, t int) []int {
	return slices.Sorted(slices.Values(rng.New(seed, "sample", t).Perm(len(o.LevelOf))[:o.sampled()]))
}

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
const maxNamedMetrics = learning.MaxMetrics * (6*learning.MaxMetricName + 110)

// maxPayload returns the largest payload that a node sends.
func (o *options) maxPayload() int {
	scores := maxNamedMetrics + tally.MaxJSON(o.Classes)
	if o.Validates {
		scores *= 2
	}
	return 8*o.Model.Layout().Size + 1024 + scores
}

// A job's payload is its kind as 32 bits, and then the sub-model. A result's is a report, and then any named metrics.
// After training, the change follows as a sparse.Vector. After an evaluation, any tally follows as JSON.
type jobKind uint32

const (
	train jobKind = iota
	evaluate
)

// named is added to the kind of a report whose own fields cannot hold the metrics. Those follow it as JSON,
// after their length as 32 bits.
const named jobKind = 1 << 8

const jobKindSize = 4

// kindOf returns the kind that a job or a result begins with.
func kindOf(payload []byte) jobKind { return jobKind(binary.LittleEndian.Uint32(payload)) &^ named }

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

// newNamedResult is newResult with the metrics by name.
func newNamedResult(t int, r report, score learning.Score, size int) *wire.Frame {
	text, _ := json.Marshal(score) // every value is finite, or the node has diverged
	r.Kind |= named
	f := newResult(t, r, 4+len(text)+size)
	f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(len(text)))
	f.Payload = append(f.Payload, text...)
	return f
}

// result is a client's reply.
type result struct {
	round   int // of its job
	samples float64
	score   learning.Score // under the names that the log has for them
	rest    []byte         // a change, or a tally
}

func parseResult(payload []byte) (result, error) {
	var r report
	n, err := binary.Decode(payload, binary.LittleEndian, &r)
	switch {
	case err != nil || r.Samples == 0:
		return result{}, errors.New("it is cut short or empty")
	case !learning.Finite(r.Loss) || math.Abs(r.Loss) > math.MaxFloat32 || !(r.Accuracy >= 0 && r.Accuracy <= 100):
		return result{}, errNotFinite
	}
	parsed := result{samples: float64(r.Samples), rest: payload[n:]}
	switch r.Kind {
	case train:
		parsed.score = learning.Score{{Name: learning.TrainLoss, Value: r.Loss, Weight: parsed.samples}}
	case evaluate:
		parsed.score = learning.Score{
			{Name: learning.Accuracy, Value: r.Accuracy, Weight: parsed.samples},
			{Name: learning.Loss, Value: r.Loss, Weight: parsed.samples},
		}
	default:
		parsed.score, parsed.rest, err = parseNamed(payload[n:])
	}
	return parsed, err
}

// outcomeOf returns the evaluation in a result.
func (o *options) outcomeOf(r result) (learning.Outcome, error) {
	if !o.Counted {
		return learning.Outcome{Score: r.score}, nil
	}
	counts := new(tally.Tally)
	loss := r.score.Value(learning.Loss)
	if loss == nil || len(r.rest) > tally.MaxJSON(o.Classes) || json.Unmarshal(r.rest, counts) != nil {
		return learning.Outcome{}, errors.New("its counts cannot be read")
	}
	if err := counts.Check(o.Classes); err != nil {
		return learning.Outcome{}, err
	}
	if !counts.Own || float64(counts.Samples()) != r.samples {
		return learning.Outcome{}, errors.New("its counts are not those of its own samples")
	}
	score := append(learning.Counted(counts), node.Metric{Name: learning.Loss, Value: *loss, Weight: r.samples})
	return learning.Outcome{Score: score, Tally: counts}, nil
}

func parseNamed(payload []byte) (score learning.Score, rest []byte, err error) {
	unreadable := errors.New("its metrics cannot be read")
	var length uint32
	n, err := binary.Decode(payload, binary.LittleEndian, &length)
	if err != nil || int64(length) > int64(len(payload)-n) {
		return nil, nil, unreadable
	}
	text := payload[n:][:length]
	unusable := func(m node.Metric) bool { return !learning.Usable(m) }
	if json.Unmarshal(text, &score) != nil || len(score) > learning.MaxMetrics || slices.ContainsFunc(score, unusable) {
		return nil, nil, unreadable
	}
	return score, payload[n+len(text):], nil
}
