// Package role is what the nodes of every mode have: an id, a link, a log, totals and checkpoints.
// A mode gives each node a Role, which builds on that, and on Coordinator or Worker if it has those.
package role

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-learn/starling/internal/mode/fleet"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/virtual"
	"github.com/starling-learn/starling/internal/runlog"
)

// Role is a node's part in a mode.
type Role interface {
	runlog.State
	// Run plays the part until the last round, or an agreed stop.
	Run(ctx context.Context) error
	// Answer handles an event that comes after Run, while other machines are still at work.
	Answer(e transport.Event)
	// Conclude saves the node's models after Run, and adds to its summary what only the role knows.
	Conclude(ctx context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error
}

// Control is the machine's link to the rest of the run. *cluster.Cluster implements it.
type Control interface {
	Boundary(ctx context.Context, round int) (save, stop bool, err error)
	Stop(why cluster.Stop)
	Stopped() *cluster.Stop
	Saved(change int, rounds ...int)
	Keeps() func(round int) bool
	Behind() bool
	Ahead(round int) bool
	Hurry() context.Context
}

// Machine is what the nodes of a process share.
type Machine struct {
	Rounds int
	// Duration ends the run before its rounds are done, unless it is 0.
	Duration    time.Duration
	Seed        int64
	EvalEvery   int
	AbortOnLoss bool
	// Patience is how long a worker waits for a coordinator that it has lost.
	Patience time.Duration
	// RateKey is what to lower if a model diverges.
	RateKey string
	// Rejoining is set if other machines were running already when this one started.
	Rejoining bool
	// CommonData is set if every machine has all the training data, so that nothing about it is private.
	CommonData bool
	// OwnTest is set if there is no test set that all nodes have.
	OwnTest bool
	// Private is set under differential privacy.
	Private bool

	// Unaligned is set if nodes keep no pace with each other, so that each saves and stops at a round of its own.
	// They then save every SaveEvery rounds, or if that is 0, every SaveInterval of real time.
	Unaligned    bool
	SaveEvery    int
	SaveInterval time.Duration
	// Fleet has the simulated differences between nodes, and their faults.
	Fleet fleet.Fleet

	Cores   *Cores
	Control Control
	// Notify tells the user something, unless it has been told of that subject already.
	Notify func(subject, message string)
	// Announce tells the user the state of a subject, unless that is what it was last told.
	Announce func(subject, message string)
	// Excluded reports whether the user has said to go on without a node's machine.
	Excluded func(id int) bool
	// MachineOf returns the index of a node's machine.
	MachineOf func(id int) int
	// Name returns how a node is called in messages.
	Name func(id int) string
}

// Node is the state that a role builds on. Only the role's goroutine may use it, except for Progress.
type Node struct {
	*Machine
	ID   int
	Link transport.Link
	// Virtual is the same link, if the run is on the virtual clock.
	Virtual *virtual.Link
	Log     *runlog.Node
	runlog.Totals
	// Guard is nil unless the node adds noise for differential privacy.
	Guard learning.Guard
	// Modelless is set while the node has no state of the round that it is in, for want of a checkpoint.
	Modelless bool

	// Continuous is set if the node resumes with the frames that were on their way, as only the virtual clock can.
	Continuous bool

	leftOutEvents int // that this process has logged

	zero     time.Time     // when Seconds would have been 0
	practice time.Duration // how long its last round of training took on the real clock
	last     int           // the rounds that it will have done when the time is up, once that is known
	hasSaved bool          // an unaligned node has told the cluster that it has a checkpoint
	noting   sync.Mutex
	outcome  learning.Outcome
	scores   map[string]cluster.Mean
	driver   atomic.Bool // the node goes through every round
	progress atomic.Pointer[cluster.Progress]
}

// Begin takes the node's folder and totals to an origin, from which its role's state has been loaded.
func (n *Node) Begin(origin runlog.Origin) error {
	n.Totals = origin.Totals
	n.gatherScores()
	if err := n.Log.Rewind(origin); err != nil {
		return err
	}
	n.tellSaved(n.Log.Checkpoints()...)
	return n.recall(origin)
}

// Progress may be called by any goroutine.
func (n *Node) Progress() cluster.Progress {
	if p := n.progress.Load(); p != nil {
		return *p
	}
	return cluster.Progress{Round: -1}
}

// Publish updates Progress. It counts the rounds and scores only of nodes that go through every round.
func (n *Node) Publish() {
	p := cluster.Progress{Round: -1, BytesSent: n.BytesSent}
	if n.driver.Load() {
		p.Round = n.Totals.Rounds
		p.MostRounds = n.Totals.Rounds
		p.Seconds = n.Seconds
		p.Scores = n.scores
	}
	n.progress.Store(&p)
}

// gatherScores makes the scores that Publish gives from the totals.
func (n *Node) gatherScores() {
	n.scores = map[string]cluster.Mean{}
	if n.Fleet.Lies(n.ID) {
		return
	}
	for name, value := range n.Disclose(Disclosure{Latest: latestMetrics(n.Totals)}).Latest {
		n.scores[name] = cluster.Mean{Sum: value, Count: 1}
	}
	delete(n.scores, learning.TrainLoss)
}

// Score takes the scores of a line, if it has any, as the node's latest.
func (n *Node) Score(line runlog.Metrics) {
	before := n.Totals
	n.Totals.Score(line)
	before.TrainLoss = n.TrainLoss // it changes in every round, and is no part of the progress
	if n.Totals != before {
		n.gatherScores()
	}
}

// CountRounds makes the node's round part of its machine's progress. Drive does that by itself.
func (n *Node) CountRounds() {
	n.driver.Store(true)
	n.Publish()
}

// Drive calls round until the run ends, and save at every agreed boundary and at the end.
// round returns the number of rounds done after it, which is t+1 unless the node skips.
func (n *Node) Drive(ctx context.Context, round func(t int) (int, error), save func(last bool) error) error {
	n.CountRounds()
	first := n.Totals.Rounds
	for {
		n.Publish()
		t := n.Totals.Rounds
		due, stop, err := n.Control.Boundary(ctx, t)
		if err != nil {
			return err
		}
		if stop || t >= n.Machine.Rounds {
			return save(true)
		}
		if due && t > first {
			if err := save(false); err != nil {
				return err
			}
		}
		done, err := round(t)
		if err != nil {
			return err
		}
		n.Totals.Rounds = done
	}
}

// Work waits for a core, and adds the time that work takes to one of the node's Time fields.
func (n *Node) Work(ctx context.Context, spent *float64, work func() error) error {
	return n.Cores.Do(ctx, func() error { return Timed(spent, work) })
}

// Timed adds the seconds that work takes to spent.
func Timed(spent *float64, work func() error) error {
	start := time.Now()
	err := work()
	*spent += time.Since(start).Seconds()
	return err
}

// EvalDue reports whether the model is evaluated after round t.
func (n *Node) EvalDue(t int) bool {
	return n.EndsAfter(t+1) || n.EvalEvery > 0 && (t+1)%n.EvalEvery == 0
}

// Record logs the metrics of round t, which has just ended.
func (n *Node) Record(t int, m runlog.Metrics) error { return n.RecordStamped(n.Stamp(t, m)) }

// Stamp adds the metrics that every node has.
func (n *Node) Stamp(t int, m runlog.Metrics) runlog.Metrics {
	m.Round = t + 1
	m.Seconds = n.ReadClock()
	m.BytesSent = n.BytesSent
	m.IndexBytesSent = n.IndexBytesSent
	m.Missed = n.Missed
	return m
}

// RecordStamped logs metrics that were stamped earlier.
func (n *Node) RecordStamped(m runlog.Metrics) error {
	n.Score(m)
	n.Publish()
	return n.Log.AppendJSON(runlog.MetricsFile, m)
}

// Note logs something that happened in round t. A negative peer means none.
// The work of Practise may call it too, from its own goroutine.
func (n *Node) Note(t int, event string, peer int, detail string) error {
	n.noting.Lock()
	defer n.noting.Unlock()
	e := runlog.Event{Round: t + 1, Seconds: n.ReadClock(), Event: event, Detail: detail}
	if peer >= 0 {
		e.Peer = &peer
	}
	return n.Log.Event(e)
}

// NoteLoss logs that a peer has fallen silent, and drains the run if the config says so.
func (n *Node) NoteLoss(t, peer int) error {
	message := fmt.Sprintf("%s lost %s in round %d", n.Name(n.ID), n.Name(peer), t+1)
	if n.Excluded(peer) {
		return n.Note(t, "lost", peer, "")
	}
	n.Notify(fmt.Sprint("lost ", peer), message)
	if n.AbortOnLoss {
		n.Control.Stop(cluster.Stop{Failed: true, Reason: message + `, and faults.on_loss is "abort"`})
	}
	return n.Note(t, "lost", peer, "")
}

// NoteRejection counts and logs a frame that was dropped as bad.
func (n *Node) NoteRejection(t, peer int, reason error) error {
	n.Rejected++
	message := fmt.Sprintf("%s rejected a message from %s in round %d: %v", n.Name(n.ID), n.Name(peer), t+1, reason)
	n.Notify(fmt.Sprint("rejected ", peer), message)
	return n.Note(t, "rejected", peer, reason.Error())
}

// DivergedError reports that a model holds NaN or infinity. No machine can usefully go on.
type DivergedError struct {
	Node  string
	Round int    // from 1
	Key   string // what to lower
}

func (e DivergedError) Error() string {
	return fmt.Sprintf("%s diverged in round %d: its model or loss is NaN or infinite; try a lower %s",
		e.Node, e.Round, e.Key)
}

// Diverged returns the error for this node's model having diverged in round t.
func (n *Node) Diverged(t int) error { return DivergedError{n.Name(n.ID), t + 1, n.RateKey} }
