package federated

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/federated/internal/secagg"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

var phases = []jobKind{train, shareSecrets, uploadMasked, revealShares}

// secured returns a setting for secure aggregation among clients of unequal sizes.
func secured(clients int) setting {
	s := three
	s.secure = &security{Range: 100}
	s.Sizes = nil
	for id := range clients {
		s.Sizes = append(s.Sizes, 4+id*id%23)
	}
	return s
}

// failing returns links on which some clients' results of one phase become something else.
func (s setting) failing(phase jobKind, clients []int, instead func(transport.Event) transport.Event) []transport.Link {
	hub := len(s.Sizes)
	links := memory.New(hub + 1)
	links[hub] = &nodetest.Tampered{Link: links[hub], Change: func(e transport.Event) []transport.Event {
		if e.Frame.Kind == wire.Result && kindOf(e.Frame.Payload) == phase && slices.Contains(clients, e.From) {
			e = instead(e)
		}
		return []transport.Event{e}
	}}
	return links
}

// expectPlainRound compares one secure round with a plain one of some clients, and returns the largest difference.
func expectPlainRound(t *testing.T, s setting, secure fleet, clients []int) (worst float64) {
	t.Helper()
	s.secure = nil
	s.Clients = [][]int{clients}
	plain := s.start(t, 1, s.links()).run(t)
	got := nodetest.Lines[runlog.Metrics](t, secure.Node, runlog.MetricsFile)[0]
	if !slices.Equal(got.Clients, clients) || got.TrainLoss == nil || math.Abs(*got.TrainLoss-*plain.TrainLoss) > 1e-12 {
		t.Fatalf("the round is %+v; want the clients %v and the loss %v", got, clients, *plain.TrainLoss)
	}
	// Each client rounds by half a step at most. Those that are left have over half of the weight in these tests.
	limit := float64(len(clients)) * secure.Secure.Range.Step()
	moved := 0.0
	for i, want := range plain.params {
		worst = max(worst, math.Abs(float64(secure.params[i]-want)))
		moved = max(moved, math.Abs(float64(plain.Model.Initial()[i]-want)))
	}
	if worst > limit+1e-7 || moved < 100*limit {
		t.Errorf("the models differ by %v after a change of %v, and rounding explains %v", worst, moved, limit)
	}
	return worst
}

// expectSurvival has some clients fail in a phase. Those that fail only to reveal shares are in the sum.
func expectSurvival(t *testing.T, s setting, phase jobKind, gone []int, how func(transport.Event) transport.Event) float64 {
	t.Helper()
	f := s.start(t, 1, s.failing(phase, gone, how)).run(t)
	if f.Missed != len(gone) {
		t.Errorf("phase %d: %d are missed, and %d are gone", phase, f.Missed, len(gone))
	}
	leftOut := func(id int) bool { return phase != revealShares && slices.Contains(gone, id) }
	return expectPlainRound(t, s, f, slices.DeleteFunc(flat.Indices(len(s.Sizes)), leftOut))
}

func TestASecureRoundEqualsThePlainOneWhoeverDropsOut(t *testing.T) {
	cutShort := func(e transport.Event) transport.Event {
		return nodetest.Edited(e, func(f *wire.Frame) { f.Payload = f.Payload[:len(f.Payload)-1] })
	}
	s := secured(7)
	expectSurvival(t, s, train, nil, lost)
	for _, phase := range phases {
		expectSurvival(t, s, phase, []int{1, 6}, lost)
		expectSurvival(t, s, phase, []int{0}, cutShort)
	}
	s.Uniform = true
	s.Keys = map[string]any{"momentum": 0.5, "lr": 0.9}
	expectSurvival(t, s, uploadMasked, []int{3}, lost)
}

func TestARoundBelowTheThresholdKeepsTheModelAndSaysSo(t *testing.T) {
	for _, phase := range phases {
		s := secured(6)
		f := s.start(t, 1, s.failing(phase, []int{0, 2, 3}, lost))
		var told string
		f.Notify = func(_, message string) { told = message }
		expectClients(t, f.run(t), 3, nil)
		events := nodetest.Lines[runlog.Event](t, f.Node, runlog.EventsFile)
		last := events[len(events)-1]
		if last.Event != "unrevealed" || !strings.Contains(last.Detail, "the threshold is 4") || !strings.Contains(told, "revealed no sum") {
			t.Errorf("phase %d: the event is %+v, and the user is told %q", phase, last, told)
		}
		if !slices.Equal(f.params, f.Model.Initial()) || f.TrainLoss != nil {
			t.Errorf("phase %d: the model has moved, or a loss is known", phase)
		}
	}
}

func TestASecureRoundGoesOnWithoutAClientThatIsLateOrHasRestarted(t *testing.T) {
	for _, phase := range phases[1:] {
		for _, restarts := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				s := secured(4)
				links := memory.New(5)
				var f fleet
				links[1] = &nodetest.Tampered{Link: links[1], Change: func(e transport.Event) []transport.Event {
					switch {
					case e.Frame.Kind != wire.Job || e.Frame.Round > 0 || kindOf(e.Frame.Payload) != phase:
					case restarts:
						f.roles[1].(*client).pending = nil
					default:
						time.Sleep(1500 * time.Millisecond) // its answer comes in the next round
					}
					return []transport.Event{e}
				}}
				f = s.start(t, 2, links)
				f.Deadline = time.Second
				first := []int{0, 2, 3}
				if phase == revealShares {
					first = []int{0, 1, 2, 3}
				}
				expectClients(t, f.run(t), 1, first, []int{0, 1, 2, 3})
			})
		}
	}
}

func TestAChangeBeyondTheRangeIsRefusedByName(t *testing.T) {
	s := secured(3)
	s.secure.Range = 1e-6
	err := nodetest.Run(t.Context(), s.start(t, 1, memory.New(4)).roles...)
	if err == nil || !strings.Contains(err.Error(), "beyond ±1e-06") || !strings.Contains(err.Error(), "federated.secure_range") {
		t.Errorf("got %v", err)
	}
}

func TestSecureRunsRepeatBitForBitAndShowNoClientsLoss(t *testing.T) {
	s := secured(3)
	var uploads [2][]byte
	var fleets [2]fleet
	for i := range fleets {
		links := memory.New(4)
		links[3] = &nodetest.Tampered{Link: links[3], Change: func(e transport.Event) []transport.Event {
			if r, _ := parseResult(e.Frame.Payload); kindOf(e.Frame.Payload) == train && *r.score.Value(learning.TrainLoss) != 0 {
				t.Error("a loss travels with the keys")
			}
			if e.From == 0 && kindOf(e.Frame.Payload) == uploadMasked {
				uploads[i] = slices.Clone(e.Frame.Payload)
			}
			return []transport.Event{e}
		}}
		fleets[i] = s.start(t, 2, links).run(t)
	}
	if !slices.Equal(fleets[0].params, fleets[1].params) || slices.Equal(uploads[0], uploads[1]) {
		t.Error("two runs must have one model and different uploads")
	}
	n := fleets[0].nodes[0]
	summary := n.Summary()
	if err := fleets[0].roles[0].Conclude(t.Context(), &summary, nil); err != nil {
		t.Fatal(err)
	}
	if text, _ := json.Marshal(n.Report(summary, false)); strings.Contains(string(text), "loss") {
		t.Errorf("the client reports %s", text)
	}
	lines := nodetest.Lines[runlog.Metrics](t, n, runlog.MetricsFile)
	if len(lines) != 2 || lines[1].TrainLoss == nil || lines[1].BytesSent != n.BytesSent {
		t.Errorf("the client has sent %d bytes, and logged %+v", n.BytesSent, lines)
	}
}

func FuzzTerms(f *testing.F) {
	f.Add([]byte(`{"weight":9,"metrics":["train_loss"]}`))
	f.Add([]byte(`{"weight":0,"metrics":["other"]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		own := contribution{change: []float32{-1}, weight: 4, score: learning.Score{{Name: "train_loss", Value: 2, Weight: 4}}}
		var err error
		if own.terms, err = parseTerms(text, own.weight, own.score); err != nil {
			return
		}
		if v := own.vector(secagg.Range(1)); int32(v.Words[0]) > 0 || len(v.Wides) > 2 {
			t.Errorf("the terms %+v give %+v", own.terms, v)
		}
	})
}
