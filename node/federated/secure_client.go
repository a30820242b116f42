package federated

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/node/federated/internal/secagg"
)

// contribution is what a client holds from its training to the end of the round's secure sum.
// No checkpoint has it: after a restart the client drops out, and a repeated round has fresh secrets.
type contribution struct {
	*secagg.Client
	round  int
	change []float32 // nil once it is uploaded
	weight float64
	score  learning.Score
	terms  terms
}

// offer is encode for a secure sum. It keeps the change, and returns the client's keys.
func (c *client) offer(t int, trained, model []float32, score learning.Score) (*wire.Frame, error) {
	own := &contribution{round: t, change: make([]float32, len(model)), weight: float64(c.learner.Samples())}
	kernel.AddDifference(own.change, trained, model, 1)
	if c.Uniform {
		own.weight = 1
	}
	r := report{Kind: train, Samples: uint32(own.weight)}
	if i := c.Secure.Range.Outside(own.change); i >= 0 {
		c.noteOutOfRange(t, i, own.change[i])
		return newNamedResult(t, r, nil, 0), nil
	}
	var names learning.Score
	for _, m := range c.Disclose(role.Disclosure{Outcome: learning.Outcome{Score: score}}).Outcome.Score {
		if _, fits := widesOf(m); fits {
			own.score = append(own.score, m)
			names = append(names, node.Metric{Name: m.Name, Weight: 1})
		} else {
			c.Notify("secure metric "+m.Name, fmt.Sprintf("in round %d, %s has a %q that is too large for the secure sum, "+
				"so the coordinator logs none", t+1, c.Name(c.ID), m.Name))
		}
	}
	protocol, keys, err := secagg.NewClient(c.secureRound(c.Seed, t, model), c.ID)
	if err != nil {
		return nil, err
	}
	own.Client = protocol
	c.pending = own
	f := newNamedResult(t, r, names, len(keys))
	f.Payload = append(f.Payload, keys...)
	return f, nil
}

// noteOutOfRange tells the user at this machine which value is too large. The coordinator hears only that one is.
func (c *client) noteOutOfRange(t, i int, value float32) {
	for _, tensor := range c.level.Layout().Tensors {
		if tensor.Offset <= i && i < tensor.Offset+tensor.Size {
			c.Notify("secure range", fmt.Sprintf("in round %d, %s changed a value of %q by %.3g, and federated.secure_range is %v",
				t+1, c.Name(c.ID), tensor.Name, value, c.Secure.Range))
		}
	}
}

// widesOf returns the two numbers that are summed for a metric.
func widesOf(m node.Metric) (wides []secagg.Wide, fit bool) {
	weighted, weightedFits := secagg.WideOf(m.Weight * m.Value)
	weight, weightFits := secagg.WideOf(m.Weight)
	return []secagg.Wide{weighted, weight}, weightedFits && weightFits
}

// inSecureSum reports whether a job is for one of the later phases.
func (c *client) inSecureSum(job *wire.Frame) bool {
	return c.Secure != nil && len(job.Payload) >= jobKindSize && kindOf(job.Payload) > evaluate
}

// contribute does such a job. If it cannot, the client drops out of the round.
func (c *client) contribute(ctx context.Context, job *wire.Frame) error {
	own, kind := c.pending, kindOf(job.Payload)
	c.pending = nil
	if kind == forgetChange {
		return nil
	}
	if own == nil || own.round != job.Round {
		return c.Refuse(job, errors.New("it goes on with a secure sum whose secrets this client does not have"))
	}
	var result *wire.Frame
	var refusal error
	err := c.Work(ctx, &c.Time.Share, func() error {
		result, refusal = own.answer(kind, job.Payload[jobKindSize:], c.Secure.Range)
		return nil
	})
	switch {
	case err != nil:
		return err
	case refusal != nil:
		result.Release()
		return c.Refuse(job, refusal)
	case kind != revealShares:
		c.pending = own
	}
	c.Send(result, c.Coordinator) // a straggler is late once in a round, with its training
	if c.line != nil {
		*c.line = c.Stamp(own.round, *c.line)
	}
	if c.expectsMore(own.round) {
		return nil
	}
	return c.Settle()
}

// answer returns the result of a phase. The caller must release it even with an error.
func (own *contribution) answer(kind jobKind, request []byte, limit secagg.Range) (result *wire.Frame, err error) {
	if kind == uploadMasked {
		v := own.vector(limit)
		result = newPhaseFrame(wire.Result, own.round, kind, secagg.UploadSize(len(v.Words), len(v.Wides)))
		result.Payload, err = own.Upload(result.Payload, request, v)
		return result, err
	}
	var message []byte
	switch kind {
	case shareSecrets:
		message, err = own.share(request)
	case revealShares:
		message, err = own.Reveal(request)
	default:
		err = errors.New("it is no kind of job that this client knows")
	}
	result = newPhaseFrame(wire.Result, own.round, kind, len(message))
	result.Payload = append(result.Payload, message...)
	return result, err
}

func (own *contribution) share(request []byte) ([]byte, error) {
	boxes, text, err := own.Share(request)
	if err != nil {
		return nil, err
	}
	own.terms, err = parseTerms(text, own.weight, own.score)
	return boxes, err
}

// vector returns what the client adds to the sum, and lets go of the change.
func (own *contribution) vector(limit secagg.Range) secagg.Vector {
	v := secagg.Vector{Words: limit.Encode(own.change, own.weight/own.terms.Weight)}
	own.change = nil
	for _, name := range own.terms.Metrics {
		i := slices.IndexFunc(own.score, func(m node.Metric) bool { return m.Name == name })
		wides, _ := widesOf(own.score[i]) // only those that fit were offered
		v.Wides = append(v.Wides, wides...)
	}
	return v
}

// withholdTraining takes the metrics of training out of a summary, which goes to the coordinator's machine.
// They stay in the client's own log.
func (c *client) withholdTraining(own *runlog.NodeSummary) {
	evaluated := c.Outcome().Named()
	maps.DeleteFunc(own.Metrics, func(name string, _ float64) bool { return evaluated.Value(name) == nil })
	own.TrainLoss = nil
	own.Totals.Metrics = nil
}
