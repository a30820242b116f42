package experiment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/version"
)

// report returns this machine's nodes, as the machine that gathers them gets them.
func (r *run) report() []byte {
	var nodes []role.Report
	for _, m := range r.members {
		m.summary.Privacy = r.spentBy(m.ID)
		nodes = append(nodes, m.Report(m.summary, !r.led())) // a coordinator has pooled its clients' scores already
	}
	text, _ := json.Marshal(nodes) // every number in them is finite, or the node has diverged
	return text
}

func (r *run) ownNodes() (nodes []role.Report) {
	for _, m := range r.members {
		m.summary.Privacy = r.spentBy(m.ID)
		nodes = append(nodes, role.Report{NodeSummary: m.summary, Outcome: m.Outcome()})
	}
	return nodes
}

// conclude writes the summary and the report, says farewell, and returns the summary with the run's error.
func (r *run) conclude(failure error) (*Summary, error) {
	s := r.summarise()
	var err error
	if failure == nil && slices.ContainsFunc(r.members, func(m *member) bool { return len(m.Log.Checkpoints()) > 0 }) {
		err = r.markCheckpointed()
	}
	failure = r.settleStatus(s, failure)
	for _, m := range r.savers() {
		err = errors.Join(err, m.Prune())
	}
	for _, folder := range r.topFolders() {
		writeErr := folder.WriteJSON(runlog.SummaryFile, s)
		if writeErr == nil {
			folder.DropAside(runlog.SummaryFile)
		}
		err = errors.Join(err, writeErr)
	}
	gathers := r.cluster.Gathers()
	r.cluster.Farewell()
	if gathers && r.server == nil && r.simulation == nil {
		r.writePage()
	}
	r.lingerAsRelay()
	if errors.Is(failure, ErrInterrupted) && err != nil {
		return s, err // a stop that could not be recorded has failed
	}
	return s, cmp.Or(failure, err)
}

// lingerAsRelay keeps this site's relay up for a moment, as other sites may still be saying farewell through it.
func (r *run) lingerAsRelay() {
	network, overSockets := r.network.(*p2p.Network)
	if !overSockets {
		return
	}
	const longest = 3 * time.Second
	ctx, cancel := context.WithTimeout(r.cluster.Hurry(), longest)
	defer cancel()
	network.Linger(ctx)
}

// summarise returns the summary of a run that was neither stopped nor failed.
func (r *run) summarise() *Summary {
	s := &Summary{
		Format: runlog.Format, Version: version.String(), Mode: r.config.Mode, Status: runlog.Complete,
		Kernel: string(kernel.Active()), CutOff: r.cluster.CutOff(), ModeResults: r.results, Sites: r.roster.Names(),
	}
	if r.clock != nil {
		s.RealSeconds = new(float64(r.clock.Elapsed().Microseconds()) / 1e6)
	}
	nodes := r.ownNodes()
	for machine, report := range r.cluster.Reports() {
		if machine == r.Machine || !r.cluster.Gathers() || slices.Contains(r.relays(), machine) {
			continue
		}
		theirs := r.nodesOf(machine, report)
		if len(theirs) == 0 {
			s.MissingMachines = append(s.MissingMachines, machine)
		}
		nodes = append(nodes, theirs...)
	}
	r.addNodes(s, nodes)
	if len(s.MissingMachines)+len(s.CutOff)+len(r.cluster.Unfinished()) > 0 {
		s.Status = runlog.Degraded
	}
	return s
}

// nodesOf returns another machine's nodes, or nil. One that finished before this one started has left them in its summary.
func (r *run) nodesOf(machine int, report []byte) (nodes []role.Report) {
	if json.Unmarshal(report, &nodes) != nil {
		nodes = nil
		if s := r.finalSummary(machine); s != nil && r.origin.Alone {
			for _, n := range s.Nodes {
				nodes = append(nodes, role.Report{NodeSummary: n})
			}
		}
	}
	return slices.DeleteFunc(nodes, func(n role.Report) bool {
		return n.ID < 0 || n.ID >= r.nodes || r.places[n.ID].Machine != machine
	})
}

// settleStatus records in the summary how the run ended, and returns the run's error.
func (r *run) settleStatus(s *Summary, failure error) error {
	stop := r.cluster.Stopped()
	// This machine's nodes may have done their last round, and another's not.
	fewest := cluster.Gather(cluster.Progress{Round: s.Rounds}, cluster.Progress{Round: r.cluster.FewestRounds()}).Round
	switch {
	case failure != nil:
		s.Status = runlog.Failed
	case fewest >= r.rounds():
	case stop == nil:
		if r.server == nil { // its workers missed the coordinator's last word
			s.Status = runlog.Degraded
		}
	case stop.TimeUp:
		s.TimeUp = true
		s.Duration = r.config.Duration.Seconds()
	case stop.Failed:
		s.Status = runlog.Failed
		failure = fmt.Errorf("stopped after round %d: %s", s.Rounds, stop.Reason)
	case r.machines > 0:
		s.Status = runlog.Interrupted
		failure = fmt.Errorf("%w on %s, and stopped after round %d", ErrInterrupted, stop.Reason, s.Rounds)
	default:
		s.Status = runlog.Interrupted
		failure = fmt.Errorf("%w after round %d", ErrInterrupted, s.Rounds)
	}
	if s.Status == runlog.Failed {
		s.Error = failure.Error()
	}
	return failure
}

// writePage writes report.html. It can be made again from the folder, so a failure does not fail the run.
func (r *run) writePage() {
	page, err := report.Load(r.folder.Dir)
	if err == nil {
		err = page.Save(r.folder.Of(0).Path(runlog.ReportFile))
	}
	if err != nil {
		r.tell(fmt.Sprintf("the report was not written: %v; `starling report %s` tries again", err, r.folder.Dir))
		return
	}
	r.folder.Of(0).DropAside(runlog.ReportFile)
}

// addNodes fills in the parts of a summary that follow from its nodes'.
func (r *run) addNodes(s *Summary, nodes []role.Report) {
	slices.SortFunc(nodes, func(a, b role.Report) int { return a.ID - b.ID })
	s.Rounds = r.rounds()
	s.Nodes = []runlog.NodeSummary{}
	for _, report := range nodes {
		n := report.NodeSummary
		if len(r.roster) > 0 {
			n.Site = r.roster[r.places[n.ID].Machine].Name
		}
		s.Rounds = min(s.Rounds, n.Rounds)
		s.Seconds = max(s.Seconds, n.Seconds)
		s.BytesSent += n.BytesSent
		if n.Degraded() {
			s.Status = runlog.Degraded
		}
		switch r.folderName(n.ID) {
		case runlog.Coordinator:
			s.Coordinator = &n
		case runlog.Client:
			s.Client = &n
		default:
			s.Nodes = append(s.Nodes, n)
		}
	}
	if s.Coordinator != nil {
		s.Rounds = s.Coordinator.Rounds // a worker that failed has fewer
	}
	r.addScores(s, nodes)
	r.addPrivacy(s, nodes)
}
