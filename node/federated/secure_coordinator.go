package federated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/node/federated/internal/secagg"
)

// secureSum is the coordinator's side of one round's secure aggregation.
type secureSum struct {
	*coordinator
	server  *secagg.Server
	t       int
	weights map[int]float64 // by member
	terms   terms
}

// aggregateSecurely is aggregate for clients that have replied with keys. Without a sum, the model stays as it is.
func (c *coordinator) aggregateSecurely(
	ctx context.Context, t int, sample []int, replies []role.Reply, m *runlog.Metrics,
) error {
	server, err := secagg.NewServer(c.secureRound(c.Seed, t, c.params))
	if err != nil {
		return err
	}
	s := &secureSum{coordinator: c, server: server, t: t, weights: map[int]float64{}}
	err = s.run(ctx, replies, m)
	leftOut := slices.DeleteFunc(slices.Clone(sample), func(id int) bool {
		_, summed := slices.BinarySearch(m.Clients, id)
		return summed || c.Lost(id)
	})
	c.Send(newPhaseFrame(wire.Job, t, forgetChange, 0), leftOut...)
	if !errors.Is(err, secagg.ErrTooFew) && !errors.Is(err, secagg.ErrGarbled) {
		return err
	}
	c.Notify("secure sum", fmt.Sprintf("round %d revealed no sum, and the model stays as it was: %v", t+1, err))
	return c.Note(t, "unrevealed", -1, err.Error())
}

func (s *secureSum) run(ctx context.Context, replies []role.Reply, m *runlog.Metrics) error {
	if err := s.Work(ctx, &s.Time.Share, func() error { return s.eachResult(s.t, replies, s.admit) }); err != nil {
		return err
	}
	if err := s.phase(ctx, shareSecrets, s.askShares); err != nil {
		return err
	}
	if err := s.phase(ctx, uploadMasked, s.server.AskUploads); err != nil {
		return err
	}
	if err := s.phase(ctx, revealShares, s.server.AskReveal); err != nil {
		return err
	}
	return s.Work(ctx, &s.Time.Share, func() error { return s.finish(m) })
}

// admit makes a member of a client that has trained.
func (s *secureSum) admit(client int, r result) error {
	if len(r.rest) == 0 {
		return fmt.Errorf("its change has a value beyond ±%v; lower %s, or start a run with a higher federated.secure_range",
			s.Secure.Range, s.RateKey)
	}
	if err := s.server.Take(client, r.rest); err != nil {
		return err
	}
	if len(s.weights) == 0 {
		for _, metric := range r.score {
			s.terms.Metrics = append(s.terms.Metrics, metric.Name)
		}
	}
	// The sum of a metric that only a few have would show theirs.
	s.terms.Metrics = slices.DeleteFunc(s.terms.Metrics, func(name string) bool { return r.score.Value(name) == nil })
	s.weights[client] = r.samples
	s.terms.Weight += r.samples
	return nil
}

func (s *secureSum) askShares() ([]secagg.Request, error) {
	text, err := json.Marshal(s.terms)
	if err != nil {
		return nil, err
	}
	return s.server.AskShares(text, len(s.params), 2*len(s.terms.Metrics))
}

// phase sends the server's next requests, and gives it the answers that come in time.
func (s *secureSum) phase(ctx context.Context, kind jobKind, next func() ([]secagg.Request, error)) error {
	var requests []secagg.Request
	err := s.Work(ctx, &s.Time.Share, func() (err error) {
		requests, err = next()
		return err
	})
	if err != nil {
		return err
	}
	replies, err := s.exchange(ctx, s.t, kind, len(requests), func() []int { return s.sendRequests(kind, requests) })
	if err != nil {
		return err
	}
	return s.Work(ctx, &s.Time.Share, func() error { return s.take(replies) })
}

// sendRequests returns the clients that it has sent one to: all but the lost.
func (s *secureSum) sendRequests(kind jobKind, requests []secagg.Request) (asked []int) {
	for _, r := range requests {
		if s.Lost(r.To) {
			continue
		}
		f := newPhaseFrame(wire.Job, s.t, kind, len(r.Payload))
		f.Payload = append(f.Payload, r.Payload...)
		s.Send(f, r.To)
		asked = append(asked, r.To)
	}
	return asked
}

// take gives the server some replies, and releases them. A client whose reply is unsound has dropped out.
func (s *secureSum) take(replies []role.Reply) error {
	for _, reply := range replies {
		payload := reply.Frame.Payload
		reason := s.server.Take(reply.From, payload[min(jobKindSize, len(payload)):])
		reply.Frame.Release()
		if reason == nil {
			continue
		}
		s.Missed++
		if err := s.NoteRejection(s.t, reply.From, reason); err != nil {
			return err
		}
	}
	return nil
}

// finish removes the masks, and moves the model by the mean change.
func (s *secureSum) finish(m *runlog.Metrics) error {
	sum, clients, err := s.server.Sum()
	if errors.Is(err, secagg.ErrGarbled) { // nobody can be named, but the run must not end as if all were well
		s.Missed += len(s.weights)
	}
	if err != nil {
		return err
	}
	m.Clients = clients
	weight := 0.0
	for _, id := range clients {
		weight += s.weights[id]
	}
	var pooled learning.Score
	for i, name := range s.terms.Metrics {
		total := sum.Wides[2*i+1].Float()
		if mean := (node.Metric{Name: name, Value: sum.Wides[2*i].Float() / total, Weight: total}); learning.Usable(mean) {
			pooled = append(pooled, mean)
		}
	}
	pooled.AddTo(m)
	change := make([]float32, len(s.params))
	s.Secure.Range.Decode(change, sum.Words, weight/s.terms.Weight)
	return s.step(s.t, change, []flat.Span{{To: len(change)}})
}
