package codedtrain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/node/internal/coding"
)

// block is the slots that are not decoded yet.
type block struct {
	workers  coding.Block    // by slot, those whose results have come
	messages [][]*wire.Frame // their results, in the same order
	// absent workers may have missed one of its jobs, so they count as dead until the next block.
	absent    map[int]bool
	notFinite bool // some message held NaN or infinity
}

// addSlot opens the next slot.
func (b *block) addSlot() {
	b.workers = append(b.workers, nil)
	b.messages = append(b.messages, nil)
}

// addResult holds a worker's result for the last slot.
func (b *block) addResult(worker int, f *wire.Frame) {
	last := len(b.workers) - 1
	b.workers[last] = append(b.workers[last], worker)
	b.messages[last] = append(b.messages[last], f.Hold())
}

// hasReplied reports whether a worker's result for the last slot has come.
func (b *block) hasReplied(worker int) bool {
	return slices.Contains(b.workers[len(b.workers)-1], worker)
}

// reset releases the results, and starts an empty block.
func (b *block) reset() {
	for _, f := range slices.Concat(b.messages...) {
		f.Release()
	}
	*b = block{absent: map[int]bool{}}
}

// samples returns a slot's batch, which follows from the seed and the slot alone.
func (m *master) samples(slot int) []int {
	r := rng.New(m.Seed, "coded batch", slot)
	batch := make([]int, m.Code.N*m.Batch)
	for i := range batch {
		batch[i] = r.IntN(len(m.Samples.Indices))
	}
	return batch
}

// outcome is how the wait for a slot's results has ended.
type outcome struct {
	verdict coding.Verdict
	weights *coding.Weights // if the verdict is Decode
	waited  bool            // past the deadline
}

// issue adds a slot to the block, and waits until it can be left. With alone set, it is not left undecoded.
func (m *master) issue(ctx context.Context, slot int, alone bool) (outcome, error) {
	if err := m.AwaitPresence(ctx, m.Workers(), m.Code.N-m.Code.S); err != nil {
		return outcome{}, err
	}
	m.serial++
	first := slot - len(m.block.workers)
	m.block.addSlot()
	if err := m.CatchUp(ctx, slot, func(r role.Reply) error { return m.take(slot, r) }); err != nil {
		return outcome{}, err
	}
	if slot == first {
		clear(m.block.absent) // nothing has been sent that they could have missed
	}
	sent := m.Now()
	m.replyTimes.start(m.serial, m.Elapsed())
	j := job{slot: slot, first: first, samples: m.samples(slot), params: m.models[slot%len(m.models)]}
	live := slices.DeleteFunc(m.Workers(), m.Lost)
	m.Send(m.encode(m.serial, j), live...)

	remaining := m.Machine.Rounds - first
	if alone {
		remaining = 1
	}
	return m.await(ctx, slot, remaining, sent)
}

// await takes results until the block can be decoded or must be issued again. After the deadline it also
// ends as soon as later slots can make up for what is missing. The block may grow to remaining slots.
func (m *master) await(ctx context.Context, slot, remaining int, sent time.Time) (outcome, error) {
	overdue := false
	waited := false
	for {
		if err := m.checkWorkers(slot); err != nil {
			return outcome{}, err
		}
		verdict, weights := m.Code.Judge(m.block.workers, m.outlook(remaining))
		if verdict == coding.Decode || verdict == coding.Reissue || (verdict == coding.Leave && overdue) {
			return outcome{verdict, weights, waited}, nil
		}
		var deadline time.Time
		if overdue {
			waited = true
		} else {
			deadline = m.replyTimes.deadline(sent, m.Deadline)
		}
		r, err := m.Next(ctx, slot, deadline)
		if errors.Is(err, role.ErrDeadline) {
			overdue = true
			continue
		}
		if err != nil {
			return outcome{}, err
		}
		if err := m.take(slot, r); err != nil {
			return outcome{}, err
		}
	}
}

// outlook counts the workers that may still answer the last slot, and those that will not answer this block.
func (m *master) outlook(remaining int) coding.Outlook {
	o := coding.Outlook{Remaining: remaining}
	for _, worker := range m.Workers() {
		if m.Lost(worker) || m.block.absent[worker] {
			o.Dead++
		} else if !m.block.hasReplied(worker) {
			o.Pending++
		}
	}
	return o
}

func (m *master) checkWorkers(slot int) error {
	if lost := m.Code.N - m.Alive(); lost > m.Code.S {
		return fmt.Errorf("in slot %d, %d of the %d workers are lost, more than coded.stragglers = %d",
			slot+1, lost, m.Code.N, m.Code.S)
	}
	return nil
}

// take files a reply under the block's last slot, if that is what it is for.
func (m *master) take(slot int, r role.Reply) error {
	f := r.Frame
	if f == nil {
		if m.Lossy && r.Round != role.EveryJob {
			m.Missed++
		}
		// A worker that has missed an earlier job of this block says so again for the latest.
		if r.Cancels(m.serial) {
			m.block.absent[r.From] = true
		}
		return nil
	}
	defer f.Release()
	if f.Kind != wire.Result || f.Round > m.serial || f.Round <= m.firstSerial {
		m.block.absent[r.From] = true
		return m.NoteRejection(slot, r.From, errors.New("it answers nothing that was asked"))
	}
	m.replyTimes.finish(f.Round, m.serial, m.Elapsed())
	if f.Round != m.serial || m.block.absent[r.From] || m.block.hasReplied(r.From) {
		return nil
	}
	if err := m.checkResult(f.Payload); err != nil {
		m.block.absent[r.From] = true
		if errors.Is(err, errNotFinite) {
			m.block.notFinite = true
		}
		return m.NoteRejection(slot, r.From, err)
	}
	m.block.addResult(r.From, f)
	return nil
}
