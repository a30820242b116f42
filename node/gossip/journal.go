package gossip

import (
	"io"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/fields"
)

// repairer is a strategy whose messages build on each other, and that can bring one neighbour up to date by itself.
type repairer interface {
	// Join appends one payload that has the effect of several in a row.
	Join(dst []byte, payloads [][]byte) []byte
	// Snapshot appends one that has the effect of all so far.
	Snapshot(dst []byte) []byte
}

// journal keeps the payloads that some neighbour has not got, so that a lost message costs its own size again,
// and not a whole model. It keeps no more bytes than a model has, as a snapshot is then no dearer.
// A nil journal is that of a strategy which cannot repair, or of a run that loses nothing.
type journal struct {
	strategy repairer
	limit    int // bytes

	payloads [][]byte    // the latest, oldest first
	behind   map[int]int // by neighbour, how many of the latest it lacks; more than are kept means a snapshot
}

// beyondRepair is how far a neighbour is behind when nothing is known of its copy.
const beyondRepair = 1 << 30

// add takes the payload of a new message, which all of the neighbours lack.
func (j *journal) add(payload []byte, neighbours []int) {
	if j == nil {
		return
	}
	needed := 0
	for _, id := range neighbours {
		j.behind[id] = min(j.behind[id]+1, beyondRepair)
		if j.behind[id] <= len(j.payloads)+1 {
			needed = max(needed, j.behind[id])
		}
	}
	j.payloads = append(j.payloads, slices.Clone(payload))
	kept, size := 0, 0
	for _, p := range slices.Backward(j.payloads) {
		size += len(p)
		if kept == needed || size > j.limit {
			break
		}
		kept++
	}
	j.payloads = slices.Delete(j.payloads, 0, len(j.payloads)-kept)
}

// owes reports whether a neighbour needs more than the latest message.
func (j *journal) owes(id int) bool { return j != nil && j.behind[id] > 1 }

// appendRepair appends the payload that brings a neighbour up to date.
func (j *journal) appendRepair(dst []byte, id int) []byte {
	if j.behind[id] > len(j.payloads) {
		return j.strategy.Snapshot(dst)
	}
	return j.strategy.Join(dst, j.payloads[len(j.payloads)-j.behind[id]:])
}

// delivered records that a neighbour is up to date.
func (j *journal) delivered(id int) {
	if j != nil {
		delete(j.behind, id)
	}
}

// distrust records that a neighbour's copy may be anything.
func (j *journal) distrust(id int) {
	if j != nil {
		j.behind[id] = beyondRepair
	}
}

func (j *journal) save(w io.Writer) error {
	if j == nil {
		return nil
	}
	all := []any{uint32(len(j.behind)), uint32(len(j.payloads))}
	for _, id := range slices.Sorted(maps.Keys(j.behind)) {
		all = append(all, uint32(id), uint32(j.behind[id]))
	}
	for _, payload := range j.payloads {
		all = append(all, uint32(len(payload)), payload)
	}
	return fields.Write(w, all...)
}

func (j *journal) restore(r io.Reader) error {
	if j == nil {
		return nil
	}
	var neighbours, payloads uint32
	if err := fields.Read(r, &neighbours, &payloads); err != nil {
		return err
	}
	for range neighbours {
		var id, behind uint32
		if err := fields.Read(r, &id, &behind); err != nil {
			return err
		}
		j.behind[int(id)] = int(behind)
	}
	for range payloads {
		var size uint32
		if err := fields.Read(r, &size); err != nil {
			return err
		}
		payload := make([]byte, min(int(size), j.limit))
		if err := fields.Read(r, payload); err != nil {
			return err
		}
		j.payloads = append(j.payloads, payload)
	}
	return nil
}
