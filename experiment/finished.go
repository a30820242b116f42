package experiment

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/lrschedule"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/version"
)

// A launcher may restart a machine with --resume after the run has ended. It must then neither run
// rounds again nor wait for machines that have left. This file finds out whether that is the case.

// summaryInterval is how often a machine at the barrier looks for the others' summaries.
const summaryInterval = time.Second

// meet is the cluster's Meet, unless the run turns out to have finished. Then the error is cluster.ErrFinished,
// or if this machine has the last round and only lacks its results, it starts alone to write them.
func (r *run) meet(ctx context.Context, hello cluster.Hello) (cluster.Start, error) {
	if r.cluster.Fresh {
		return r.cluster.Meet(ctx, r.network, hello)
	}
	if r.finalSummary(r.Machine) != nil {
		r.cluster.AnnounceFinished(ctx, r.network, hello)
		return cluster.Start{}, cluster.ErrFinished
	}
	if r.outline.Unaligned { // its nodes find out for themselves whether they have anything left to do
		return r.meetUnlessFinished(ctx, hello, false)
	}
	last := r.rounds()
	coordinatorFinished := slices.Contains(hello.Coordinator, last)
	start, err := r.meetUnlessFinished(ctx, hello, coordinatorFinished)
	if errors.Is(err, cluster.ErrFinished) && (coordinatorFinished || hello.Checkpoints[last] == hello.Nodes) {
		return cluster.Start{Round: last, Alone: true}, nil
	}
	return start, err
}

func (r *run) meetUnlessFinished(ctx context.Context, hello cluster.Hello, coordinatorFinished bool) (cluster.Start, error) {
	if r.anyFinalSummary() != nil {
		return cluster.Start{}, cluster.ErrFinished
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if coordinatorFinished { // it has the result, and its workers may well have left
		timer := time.AfterFunc(r.config.Network.Timeout, func() { end(cluster.ErrFinished) })
		defer timer.Stop()
	}
	watcher.Go(func() {
		for r.anyFinalSummary() == nil {
			select {
			case <-time.After(summaryInterval):
			case <-ctx.Done():
				return
			}
		}
		end(cluster.ErrFinished)
	})
	return r.cluster.Meet(ctx, r.network, hello)
}

// finalSummary returns a machine's summary, if it is in this folder and shows that the run has finished.
// That of a machine that was cut off does not: the majority may have stopped earlier.
func (r *run) finalSummary(machine int) *Summary {
	s := r.folder.Of(machine).Summary()
	if s == nil || slices.Contains(s.CutOff, machine) {
		return nil
	}
	if s.Rounds != r.rounds() && !runlog.HasLasted(s, r.config.Duration) {
		return nil
	}
	if s.Status != runlog.Complete && s.Status != runlog.Degraded {
		return nil
	}
	return s
}

// anyFinalSummary returns this machine's final summary, or else that of the lowest machine which shares the folder.
func (r *run) anyFinalSummary() *Summary {
	s := r.finalSummary(r.Machine)
	for machine := 0; s == nil && machine < r.machines; machine++ {
		s = r.finalSummary(machine)
	}
	return s
}

// finishedAlready returns what is known here of a run that had nothing left to do.
func (r *run) finishedAlready() *Summary {
	s := r.anyFinalSummary()
	switch {
	case s != nil && s.TimeUp && r.Resume:
		r.tell("the run has finished already; raise duration to extend it")
	case lrschedule.Fixed(r.config) && r.Resume:
		r.tell("the run has finished already")
	case lrschedule.Fixed(r.config):
		r.tell("the run has finished without this machine")
	case r.Resume:
		r.tell("the run has finished already; raise rounds to extend it")
	default:
		r.tell("the run has finished without this machine; raise rounds and add --resume on all to extend it")
	}
	if s != nil {
		return s
	}
	// The others finished without this machine, and have the results.
	return &Summary{
		Format: runlog.Format, Version: version.String(), Mode: r.config.Mode, Status: runlog.Degraded,
		Rounds: r.rounds(), Nodes: []runlog.NodeSummary{},
	}
}

// restoreScript gives a script whose run has finished its final state, as it goes on to use the model.
func (r *run) restoreScript() error {
	own := r.members[0] // a coordinator comes after it
	last := r.rounds()
	if s := r.anyFinalSummary(); s != nil && s.TimeUp {
		last = newestCheckpoint(own.Log)
	}
	if r.config.Python.Learner != fromconfig.Peer || !slices.Contains(own.Log.Checkpoints(), last) {
		return nil
	}
	_, err := own.Log.Load(last, own.role)
	return err
}
