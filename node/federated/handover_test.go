package federated

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

// sites returns three clients that have files of their own, with 10, 20 and 30 test samples, for two rounds.
func sites(t *testing.T, links []transport.Link) fleet {
	f := three.start(t, 2, links)
	f.OwnFiles = true
	f.AskClients = true
	f.Counted = true
	f.Classes = three.Spec.Classes
	f.learners[0] = f.Model.NewLearner(learning.Assignment{Fresh: true})
	for id := range 3 {
		own := f.roles[id].(*client)
		test := three.Spec.Shard(1000*id, 10*(id+1))
		own.learner = f.Model.NewLearner(learning.Assignment{Node: id, Train: own.samples, Test: test, OwnTest: true, Fresh: true})
	}
	return f
}

// withFinalModel lists the clients that have saved the coordinator's model.
func (f fleet) withFinalModel(t *testing.T) (clients []int) {
	t.Helper()
	for id, n := range f.nodes[:f.ID] {
		saved, err := modelfile.Read(n.Log.Path(runlog.ModelFile), f.Model.Layout(), "linear")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || !slices.Equal(saved, f.params) {
			t.Fatalf("client %d has another model than the coordinator: %v", id, err)
		}
		clients = append(clients, id)
	}
	return clients
}

func TestOneClientOnEachOtherMachineKeepsASharedModel(t *testing.T) {
	five := three
	five.Sizes = []int{4, 4, 4, 4, 4}
	f := five.start(t, 2, memory.New(6))
	f.Classes = three.Spec.Classes
	f.SampleRate = 0.2
	f.MachineOf = func(id int) int { return []int{0, 1, 1, 1, 2, 0}[id] }
	if got := f.run(t).withFinalModel(t); !slices.Equal(got, []int{1, 4}) {
		t.Errorf("the clients %v have the model, want 1 and 4", got)
	}
	if got := f.nodes[4].Accuracy; got == nil || *got != *f.Accuracy {
		t.Errorf("client 4 has the accuracy %v, want the coordinator's %v", got, *f.Accuracy)
	}
}

func TestAClientThatMissedTheLastEvaluationScoresTheFinalModelItself(t *testing.T) {
	want := sites(t, memory.New(4)).run(t)
	links := memory.New(4)
	links[1] = &nodetest.Tampered{Link: links[1], Change: func(e transport.Event) []transport.Event {
		if e.Frame.Kind == wire.Job && kindOf(e.Frame.Payload) == evaluate {
			e = transport.Event{Kind: transport.Rejected, From: e.From, Err: wire.ErrOversized}
		}
		return []transport.Event{e}
	}}
	got := sites(t, links).run(t)
	if samples := got.Outcome().Tally.Samples(); samples != 40 {
		t.Errorf("the coordinator has pooled %d samples, want the 40 of the other two", samples)
	}
	if loss := got.nodes[1].Loss; loss == nil || *loss != *want.nodes[1].Loss {
		t.Errorf("client 1 has the loss %v, want %v", loss, *want.nodes[1].Loss)
	}
}

func TestTheHandOverDoesNotWaitForADeadClient(t *testing.T) {
	f := sites(t, tampered(only(1, lost)))
	f.nodes[1].Link = &nodetest.Tampered{Link: f.nodes[1].Link, Change: func(e transport.Event) []transport.Event {
		if e.Frame.Kind == wire.Stop { // the test needs it to end, but the model never arrives
			e = nodetest.Edited(e, func(f *wire.Frame) { f.Payload = nil })
		}
		return []transport.Event{e}
	}}
	if got := f.run(t).withFinalModel(t); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("the clients %v have the model, want 0 and 2", got)
	}
}

func TestADamagedFinalModelIsNotSaved(t *testing.T) {
	links := memory.New(4)
	links[2] = &nodetest.Tampered{Link: links[2], Change: func(e transport.Event) []transport.Event {
		if e.Frame.Kind == wire.Stop {
			e = nodetest.Edited(e, func(f *wire.Frame) { f.Payload = f.Payload[:len(f.Payload)-1] })
		}
		return []transport.Event{e}
	}}
	f := sites(t, links).run(t)
	if got := f.withFinalModel(t); !slices.Equal(got, []int{0, 1}) || !f.nodes[2].Degraded() {
		t.Errorf("the clients %v have the model, and client 2 has the totals %+v", got, f.nodes[2].Totals)
	}
}

func TestAResultWithImpossibleCountsIsLeftOutOfThePool(t *testing.T) {
	for name, edit := range map[string]func(*wire.Frame){
		"cannot be read": func(f *wire.Frame) { f.Payload = f.Payload[:reportSize] },
		"cannot be right": func(f *wire.Frame) {
			f.Payload = bytes.Replace(f.Payload, []byte(`"actual":[`), []byte(`"actual":[1,`), 1)
		},
		"its own samples": func(f *wire.Frame) { f.Payload[jobKindSize]++ },
	} {
		f := sites(t, tampered(only(2, func(e transport.Event) transport.Event {
			if kindOf(e.Frame.Payload) == evaluate {
				return nodetest.Edited(e, edit)
			}
			return e
		}))).run(t)
		events := nodetest.Lines[runlog.Event](t, f.Node, runlog.EventsFile)
		if samples := f.Outcome().Tally.Samples(); samples != 30 || len(events) != 1 || !strings.Contains(events[0].Detail, name) {
			t.Errorf("%s: %d samples are pooled, with the events %+v", name, samples, events)
		}
	}
}
