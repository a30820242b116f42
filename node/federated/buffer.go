package federated

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// buffer is what FedBuff (Nguyen et al., 2022) keeps from one round to the next. A round is one step, so the round
// of a job is the version of its model. No client gets a version twice, so a client and a round name a job.
type buffer struct {
	working map[int]int  // by client, the round of the job that it has yet to answer
	came    []role.Reply // the changes that no round has taken yet, oldest first
}

// checkBuffer refuses what cannot go with federated.buffer.
func checkBuffer(c *configs.Config, clients int) error {
	f := c.Federated
	refuse := func(other, reason string) error {
		return mode.Blame(c, "federated.buffer", "federated.buffer cannot be combined with %s, %s", other, reason)
	}
	switch atWork := max(1, floorOf(f.SampleRate, clients)); {
	case f.Buffer == 0:
		return nil
	case c.Mode != "fedavg":
		return refuse(fmt.Sprintf("mode = %q", c.Mode), "since the fastest levels would fill every step; remove the key")
	case f.Secure:
		return refuse("federated.secure", "whose clients must all be known before any sends its change; remove one of the two")
	case c.Privacy.On() && c.Privacy.Unit == "node":
		return refuse(`privacy.unit = "node"`, `whose account needs clients that are drawn by chance, and not by speed; `+
			`remove the key, or use privacy.unit = "sample"`)
	case f.Deadline > 0:
		return refuse("federated.deadline", "as a late change counts in a later step; remove one of the two")
	case f.Buffer > atWork:
		return mode.Blame(c, "federated.buffer", "federated.buffer = %d is out of range: federated.sample_rate = %v of "+
			"nodes = %d keeps %d at work, and that is the most", f.Buffer, f.SampleRate, clients, atWork)
	}
	return nil
}

// bufferedRound is round under federated.buffer: it steps by the next K changes, whichever models they began from.
func (c *coordinator) bufferedRound(ctx context.Context, t int) error {
	replies, err := c.fill(ctx, t)
	if err != nil {
		return err
	}
	// They are summed in id order, as under FedAvg.
	slices.SortStableFunc(replies, func(a, b role.Reply) int { return a.From - b.From })
	var m runlog.Metrics
	if err := c.Work(ctx, &c.Time.Share, func() error { return c.screened(c.aggregateStale, t, replies, &m) }); err != nil {
		return err
	}
	return c.endRound(ctx, t, m)
}

// fill keeps clients at work until K sound changes have come, and returns those with any unsound ones.
// It returns fewer if no more can come, as all clients that are left have had this round's model.
func (c *coordinator) fill(ctx context.Context, t int) (replies []role.Reply, err error) {
	unasked := rng.New(c.Seed, "sample", t).Perm(len(c.LevelOf))
	for sound := 0; sound < c.Buffer; {
		if len(c.buffer.came) > 0 {
			next := c.buffer.came[0]
			c.buffer.came = c.buffer.came[1:]
			if c.isSound(next) && !c.repeats(next, replies) {
				sound++
			}
			replies = append(replies, next)
			continue
		}
		// What has come is read before any job goes out, as it may complete a step and so give a newer model.
		r, err := c.Next(ctx, t, c.Now())
		if errors.Is(err, role.ErrDeadline) {
			if c.Alive() == 0 {
				return nil, fmt.Errorf("in round %d, no client is left", t+1)
			}
			var away []int
			unasked, away = c.employ(t, unasked)
			if len(c.buffer.working) == 0 && (len(away) == 0 || c.SkipsWaits()) {
				break
			}
			r, err = c.Next(ctx, t, c.NextLook(c.earliestReturn(away)))
		}
		switch {
		case errors.Is(err, role.ErrHurried):
			return replies, nil
		case errors.Is(err, role.ErrDeadline): // a client may be back
		case err != nil:
			return nil, err
		default:
			if err := c.file(t, r); err != nil {
				return nil, err
			}
		}
	}
	return replies, nil
}

// employ sends the model of round t to the first idle clients in a list, until enough are at work.
// It returns the rest of the list, and if too few were there, those on it that are away.
func (c *coordinator) employ(t int, unasked []int) (rest, away []int) {
	var chosen []int
	for _, id := range unasked {
		_, busy := c.buffer.working[id]
		switch {
		case busy || c.Lost(id) || len(c.buffer.working) >= c.sampled():
			rest = append(rest, id)
		case c.Away(id):
			rest = append(rest, id)
			away = append(away, id)
		default:
			c.buffer.working[id] = t
			chosen = append(chosen, id)
		}
	}
	slices.Sort(chosen)
	c.sendJobs(t, train, chosen)
	if len(c.buffer.working) >= c.sampled() {
		return rest, nil
	}
	return rest, away
}

// earliestReturn returns when the first of some clients that were just away is back, or zero if there are none.
func (c *coordinator) earliestReturn(away []int) time.Time {
	back := c.FirstBack(away)
	if back.IsZero() && len(away) > 0 { // the real clock has gone on meanwhile
		return c.Now()
	}
	return back
}

// file takes whatever comes while a buffer fills.
func (c *coordinator) file(t int, r role.Reply) error {
	if c.setAside(r) || r.Frame == nil {
		return nil
	}
	defer r.Frame.Release()
	if r.Frame.Kind == wire.Result && r.Round <= t { // its job was given up
		return nil
	}
	c.giveUp(r.From)
	return c.NoteRejection(t, r.From, errors.New("it answers nothing that was asked"))
}

// setAside takes a reply that ends a client's training for the buffer. It reports whether that is all the reply says.
func (c *coordinator) setAside(r role.Reply) bool {
	round, working := c.buffer.working[r.From]
	switch f := r.Frame; {
	case !working:
		return false
	case r.Cancels(round):
		c.giveUp(r.From)
		return r.Round != role.EveryJob
	case f != nil && f.Kind == wire.Result && f.Round == round && mayAnswer(f.Payload, train):
		delete(c.buffer.working, r.From)
		c.buffer.came = append(c.buffer.came, r)
		return true
	}
	return false
}

// giveUp stops the wait for a client's change, if there is one.
func (c *coordinator) giveUp(client int) {
	if _, working := c.buffer.working[client]; working {
		delete(c.buffer.working, client)
		c.Missed++
	}
}

func (c *coordinator) isSound(reply role.Reply) bool {
	r, err := parseResult(reply.Frame.Payload)
	return err == nil && c.change.Decode(r.rest, len(c.params)) == nil
}

// aggregateStale is aggregate for changes of any age. One that is s steps behind is scaled by 1/√(1+s).
// The divisor is the sum of the weights without that factor, so stale changes make the step shorter.
func (c *coordinator) aggregateStale(t int, replies []role.Reply, m *runlog.Metrics) error {
	var whole, discounted float64
	err := c.addChanges(t, replies, m, func(r result) float64 {
		c.rebaseStatistics()
		staleness := t - r.round
		weight := c.believed(r) / math.Sqrt(float64(1+staleness))
		whole += c.believed(r)
		discounted += weight
		m.Staleness = append(m.Staleness, staleness)
		return weight
	})
	if err != nil || m.Clients == nil {
		return err
	}
	change, trained := c.update.mean()
	scale := float32(discounted / whole)
	for i := range change {
		change[i] *= scale
	}
	return c.step(t, change, trained)
}

// rebaseStatistics turns the running statistics in c.change, which come as values, into changes from the present model.
// A step then stays between the model's and the clients'. Changes from older models could take a variance below zero.
func (c *coordinator) rebaseStatistics() {
	layout := c.Model.Layout()
	if layout.Parameters() == layout.Size {
		return
	}
	c.change.Values = slices.Clone(c.change.Values) // they point into a frame, which others may hold
	for _, tensor := range layout.Tensors {
		if !tensor.Statistic {
			continue
		}
		from, _ := slices.BinarySearch(c.change.Indices, int32(tensor.Offset))
		to, _ := slices.BinarySearch(c.change.Indices, int32(tensor.Offset+tensor.Size))
		for k := from; k < to; k++ {
			c.change.Values[k] -= c.params[c.change.Indices[k]]
		}
	}
}

// unread returns the changes that have come and are in no step yet, for the virtual clock to deliver again on resume.
func (b *buffer) unread() (events []transport.Event) {
	for _, r := range b.came {
		events = append(events, transport.Event{From: r.From, Frame: r.Frame})
	}
	return events
}

// jobsFormat is the version of savedJobs.
const jobsFormat = 1

// savedJobs ends the coordinator's checkpoint on the virtual clock. On the real one, no job outlives the process.
type savedJobs struct {
	Format  int         `json:"format"`
	Working map[int]int `json:"working"`
}

func (c *coordinator) saveJobs(w io.Writer) error {
	if c.Buffer == 0 || c.Virtual == nil {
		return nil
	}
	saved := savedJobs{Format: jobsFormat, Working: maps.Clone(c.buffer.working)}
	for _, r := range c.buffer.came {
		saved.Working[r.From] = r.Round
	}
	return fields.WriteJSON(w, saved)
}

func (c *coordinator) restoreJobs(r io.Reader) error {
	if c.Buffer == 0 || c.Virtual == nil {
		return nil
	}
	var saved savedJobs
	if err := fields.ReadJSON(r, &saved); err != nil {
		return err
	}
	if saved.Format != jobsFormat {
		return errors.New("its jobs are of a format that this version cannot read; upgrade Starling")
	}
	maps.Copy(c.buffer.working, saved.Working)
	return nil
}
