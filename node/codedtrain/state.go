package codedtrain

import (
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/coding"
)

// On the real clock, checkpoints are taken between blocks. The master's has its results and its models, and a worker's
// is empty. On the virtual clock a block may be open, and each goes on with what the node knows of that.

// blockFormat is the version of that part.
const blockFormat = 1

var errBlockFormat = errors.New("its open block is of a format that this version cannot read; upgrade Starling")

// openBlock is the master's part. The payloads of the results follow it, in the order of Workers.
type openBlock struct {
	Format     int              `json:"format"`
	Serial     int              `json:"serial"`
	ReplyTimes replyTimes       `json:"reply_times"`
	Lines      []runlog.Metrics `json:"lines"`
	Workers    coding.Block     `json:"workers"`
	Absent     []int            `json:"absent"`
}

func (m *master) Save(w io.Writer) error {
	err := fields.WriteJSON(w, m.results)
	for _, model := range m.models {
		err = errors.Join(err, fields.Write(w, model))
	}
	if err != nil || m.Virtual == nil {
		return err
	}
	err = fields.WriteJSON(w, openBlock{
		Format: blockFormat, Serial: m.serial, ReplyTimes: m.replyTimes, Lines: m.lines,
		Workers: m.block.workers, Absent: slices.Sorted(maps.Keys(m.block.absent)),
	})
	for _, f := range slices.Concat(m.block.messages...) {
		err = errors.Join(err, fields.Write(w, f.Payload))
	}
	return err
}

func (m *master) Restore(r io.Reader) error {
	err := fields.ReadJSON(r, &m.results)
	for _, model := range m.models {
		err = errors.Join(err, fields.Read(r, model))
	}
	if err != nil || m.Virtual == nil {
		return err
	}
	return m.restoreBlock(r)
}

func (m *master) restoreBlock(r io.Reader) error {
	var saved openBlock
	if err := fields.ReadJSON(r, &saved); err != nil {
		return err
	}
	if saved.Format != blockFormat {
		return errBlockFormat
	}
	m.serial = saved.Serial
	m.replyTimes = saved.ReplyTimes
	m.lines = saved.Lines
	m.block.reset()
	for _, worker := range saved.Absent {
		m.block.absent[worker] = true
	}
	for _, workers := range saved.Workers {
		m.block.addSlot()
		for _, worker := range workers {
			f := wire.New(wire.Header{Kind: wire.Result}, m.resultSize())
			f.Payload = f.Payload[:m.resultSize()]
			_, err := io.ReadFull(r, f.Payload)
			m.block.addResult(worker, f)
			f.Release()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// computedSlots is a worker's part. The gradients of each slot that is not −1 follow it.
type computedSlots struct {
	Format int   `json:"format"`
	Logged int   `json:"logged"`
	Slots  []int `json:"slots"`
}

func (w *worker) Save(out io.Writer) error {
	if w.Virtual == nil {
		return nil
	}
	saved := computedSlots{Format: blockFormat, Logged: w.logged}
	for _, c := range w.slots {
		saved.Slots = append(saved.Slots, c.slot)
	}
	err := fields.WriteJSON(out, saved)
	for _, c := range w.slots {
		if c.slot < 0 {
			continue
		}
		for _, gradient := range c.parts {
			err = errors.Join(err, fields.Write(out, gradient))
		}
	}
	return err
}

func (w *worker) Restore(r io.Reader) error {
	if w.Virtual == nil {
		return nil
	}
	var saved computedSlots
	if err := fields.ReadJSON(r, &saved); err != nil {
		return err
	}
	if saved.Format != blockFormat || len(saved.Slots) != len(w.slots) {
		return errBlockFormat
	}
	w.logged = saved.Logged
	for i, slot := range saved.Slots {
		c := &w.slots[i]
		c.slot = slot
		if slot < 0 {
			continue
		}
		for part := range c.parts {
			c.parts[part] = make([]float32, w.size()+1)
			if err := fields.Read(r, c.parts[part]); err != nil {
				return err
			}
		}
	}
	return nil
}
