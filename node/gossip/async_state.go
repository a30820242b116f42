package gossip

import (
	"io"

	"github.com/starling-learn/starling/internal/numeric/fields"
)

// asyncState is what an asyncPeer's checkpoint has before the rest. The pace follows it, and the last
// models of the neighbours that have ended. No other model is held between two rounds.
type asyncState struct {
	Age          int              `json:"age"`
	EvaluatedAge int              `json:"evaluated_age"`
	Unshared     int              `json:"unshared"`
	Neighbours   []neighbourState `json:"neighbours"`
}

type neighbourState struct {
	ID       int     `json:"id"`
	Untaken  int     `json:"untaken,omitempty"`
	MergedAt int     `json:"merged_at,omitempty"`
	Ended    bool    `json:"ended,omitempty"`
	Age      int     `json:"age,omitempty"`
	Samples  float64 `json:"samples,omitempty"`
}

func (a *asyncPeer) Save(w io.Writer) error {
	state := asyncState{Age: a.age, EvaluatedAge: a.evaluatedAge, Unshared: a.unshared}
	models := []any{a.pace}
	for _, id := range a.Topology.Peers(a.ID, 0) {
		n := a.neighbours[id]
		own := neighbourState{ID: id, Untaken: n.untaken, MergedAt: n.mergedAt, Ended: n.ended}
		if n.ended {
			own.Age = n.latest.age
			own.Samples = n.latest.samples
			models = append(models, n.latest.whole, n.latest.vector)
		}
		state.Neighbours = append(state.Neighbours, own)
	}
	if err := fields.WriteJSON(w, state); err != nil {
		return err
	}
	if err := fields.Write(w, models...); err != nil {
		return err
	}
	return a.peer.Save(w)
}

func (a *asyncPeer) Restore(r io.Reader) error {
	neighbours, err := a.restoreOwn(r)
	if err != nil {
		return err
	}
	for id := range a.neighbours {
		if n := neighbours[id]; n != nil {
			a.neighbours[id] = n
		}
	}
	return a.peer.Restore(r)
}

// RestoreRegrouped implements runlog.Regrouper. What it knew of its neighbours is of no use under their new ids.
func (a *asyncPeer) RestoreRegrouped(r io.Reader) error {
	if _, err := a.restoreOwn(r); err != nil {
		return err
	}
	err := a.peer.RestoreRegrouped(r)
	if a.guard != nil {
		a.fillPanel()
	}
	return err
}

// restoreOwn reads all that comes before the peer's state, and returns the neighbours in it.
func (a *asyncPeer) restoreOwn(r io.Reader) (map[int]*neighbour, error) {
	var state asyncState
	if err := fields.ReadJSON(r, &state); err != nil {
		return nil, err
	}
	if err := fields.Read(r, a.pace); err != nil {
		return nil, err
	}
	a.age = state.Age
	a.evaluatedAge = state.EvaluatedAge
	a.unshared = state.Unshared
	layout := a.Model.Layout()
	neighbours := map[int]*neighbour{}
	for _, saved := range state.Neighbours {
		n := &neighbour{untaken: saved.Untaken, mergedAt: saved.MergedAt, ended: saved.Ended}
		neighbours[saved.ID] = n
		if !saved.Ended {
			continue
		}
		n.latest = &message{
			from: saved.ID, age: saved.Age, samples: saved.Samples,
			whole: make([]float32, layout.Size-layout.Parameters()), vector: make([]float32, layout.Parameters()),
		}
		if err := fields.Read(r, n.latest.whole, n.latest.vector); err != nil {
			return nil, err
		}
	}
	return neighbours, nil
}
