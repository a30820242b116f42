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
	workers  coding.Block
	messages [][]*wire.Frame
	// absent workers may have missed one of its jobs, so they count as dead until the next block.
	absent    map[int]bool
	notFinite bool // some message held NaN or infinity
}

func (b *block) clear() {
	for _, f := range slices.Concat(b.messages...) {
		f.Release()
	}
	*b = block{absent: map[int]bool{}}
}

// samples returns a slot's batch, which follows from the seed and the slot alone.
func (m *master) samples(slot int) []int {
	r, batch := rng.New(m.Seed, "coded batch", slot), make([]int, m.Code.N*m.Batch)
	for i := range batch {
		batch[i] = r.IntN(len(m.Samples.Indices))
	}
	return batch
}

// issue adds a slot to the block, and waits until it can be left. With alone set, it is not left undecoded.
func (m *master) issue(ctx context.Context, slot int, alone bool) (verdict coding.Verdict, w *coding.Weights, waited bool, err error) {
	m.serial++
	first := slot - len(m.block.workers)
	m.block.workers, m.block.messages = append(m.block.workers, nil), append(m.block.messages, nil)
	if err := m.CatchUp(ctx, slot, func(r role.Reply) error { return m.take(slot, r) }); err != nil {
		return verdict, nil, false, err
	}
	if slot == first {
		clear(m.block.absent) // nothing has been sent that they could have missed
	}
	m.pace.issue(m.serial)
	live := slices.DeleteFunc(m.Workers(), m.Lost)
	m.Send(m.encode(m.serial, job{slot, first, m.samples(slot), m.models[slot%len(m.models)]}), live...)

	remaining := m.Machine.Rounds - first
	if alone {
		remaining = 1
	}
	for overdue := false; ; {
		if err := m.checkWorkers(slot); err != nil {
			return verdict, nil, false, err
		}
		verdict, w = m.Code.Judge(m.block.workers, m.outlook(remaining))
		if verdict == coding.Decode || verdict == coding.Reissue || verdict == coding.Leave && overdue {
			return verdict, w, waited, nil
		}
		var deadline time.Time
		if waited = overdue; !overdue {
			deadline = m.pace.deadline(m.serial, m.Deadline)
		}
		r, err := m.Next(ctx, slot, deadline)
		if errors.Is(err, role.ErrDeadline) {
			overdue = true
		} else if err != nil {
			return verdict, nil, false, err
		} else if err := m.take(slot, r); err != nil {
			return verdict, nil, false, err
		}
	}
}

func (m *master) outlook(remaining int) coding.Outlook {
	o, arrived := coding.Outlook{Remaining: remaining}, m.block.workers[len(m.block.workers)-1]
	for _, j := range m.Workers() {
		if m.Lost(j) || m.block.absent[j] {
			o.Dead++
		} else if !slices.Contains(arrived, j) {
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
	f, last := r.Frame, len(m.block.workers)-1
	if f == nil {
		m.block.absent[r.From] = true
		return nil
	}
	defer f.Release()
	if f.Kind != wire.Result || f.Round > m.serial || f.Round <= m.firstSerial {
		m.block.absent[r.From] = true
		return m.NoteRejection(slot, r.From, errors.New("it answers nothing that was asked"))
	}
	m.pace.reply(f.Round, m.serial)
	if f.Round != m.serial || m.block.absent[r.From] || slices.Contains(m.block.workers[last], r.From) {
		return nil
	}
	if err := m.checkResult(f.Payload); err != nil {
		m.block.absent[r.From], m.block.notFinite = true, m.block.notFinite || errors.Is(err, errNotFinite)
		return m.NoteRejection(slot, r.From, err)
	}
	m.block.workers[last], m.block.messages[last] = append(m.block.workers[last], r.From), append(m.block.messages[last], f.Hold())
	return nil
}
