package experiment

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/report"
	"github.com/starling-learn/starling/internal/runlog"
)

// report returns this machine's nodes' summaries, as machine 0 gets them.
func (r *run) report() []byte {
	nodes := r.ownNodes()
	for i := 0; i < len(nodes) && r.config.Data.Partition == "local"; i++ {
		nodes[i].Labels = nil // of private data, only models, sample counts and scores leave a machine
	}
	text, _ := json.Marshal(nodes) // every number in them has been through a log already
	return text
}

func (r *run) ownNodes() []runlog.NodeSummary {
	nodes := make([]runlog.NodeSummary, len(r.members))
	for i, m := range r.members {
		nodes[i] = m.summary
	}
	return nodes
}

// summarise writes the summary, and returns it with the run's error.
func (r *run) summarise(reports [][]byte, failure error) (*Summary, error) {
	s := &Summary{Format: runlog.Format, Mode: r.config.Mode, Status: runlog.Complete, Kernel: string(kernel.Active()), ModeResults: r.results}
	nodes := r.ownNodes()
	for machine, text := range reports {
		var theirs []runlog.NodeSummary
		if r.Machine == 0 && machine > 0 && json.Unmarshal(text, &theirs) != nil {
			s.Status, s.MissingMachines = runlog.Degraded, append(s.MissingMachines, machine)
		}
		nodes = append(nodes, theirs...)
	}
	if r.addNodes(s, nodes); len(r.cluster.Unfinished()) > 0 {
		s.Status = runlog.Degraded
	}

	switch stop := r.cluster.Stopped(); {
	case failure != nil:
		s.Status = runlog.Failed
	case stop == nil || s.Rounds >= r.rounds():
	case stop.Failed:
		s.Status, failure = runlog.Failed, fmt.Errorf("stopped after round %d: %s", s.Rounds, stop.Reason)
	case len(r.addresses) > 0:
		s.Status, failure = runlog.Interrupted, fmt.Errorf("%w on %s, and stopped after round %d", ErrInterrupted, stop.Reason, s.Rounds)
	default:
		s.Status, failure = runlog.Interrupted, fmt.Errorf("%w after round %d", ErrInterrupted, s.Rounds)
	}
	if s.Status == runlog.Failed {
		s.Error = failure.Error()
	}
	var err error
	for _, m := range r.members {
		err = errors.Join(err, m.Prune())
	}
	err = errors.Join(err, r.folder.WriteJSON(runlog.SummaryFile, s))
	if r.Machine == 0 && r.server == nil {
		r.writePage()
	}
	return s, cmp.Or(failure, err)
}

// writePage writes report.html. It can be made again from the folder, so a failure does not fail the run.
func (r *run) writePage() {
	page, err := report.Load(r.folder.Dir)
	if err == nil {
		err = page.Save(r.folder.Path(runlog.ReportFile))
	}
	if err != nil {
		r.notify("", fmt.Sprintf("the report was not written: %v; `starling report %s` tries again", err, r.folder.Dir))
	}
}

func (r *run) addNodes(s *Summary, nodes []runlog.NodeSummary) {
	slices.SortFunc(nodes, func(a, b runlog.NodeSummary) int { return a.ID - b.ID })
	s.Rounds, s.Nodes = r.rounds(), []runlog.NodeSummary{}
	var accuracies []float64
	for _, n := range nodes {
		s.Rounds, s.Seconds, s.BytesSent = min(s.Rounds, n.Rounds), max(s.Seconds, n.Seconds), s.BytesSent+n.BytesSent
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
		// Where there is a coordinator, the accuracy is that of its model, or of the answers that the client got.
		if n.Accuracy != nil && (len(r.places) == r.nodes || n.ID == len(r.places)-1) {
			accuracies = append(accuracies, *n.Accuracy)
		}
	}
	if s.Coordinator != nil {
		s.Rounds = s.Coordinator.Rounds // a worker that failed has fewer
	}
	if s.ModelAccuracy != nil {
		accuracies = s.ModelAccuracy
	}
	if accuracies != nil {
		s.AccuracyMean, s.AccuracyMin = new(sum(accuracies)/float64(len(accuracies))), new(slices.Min(accuracies))
	}
}
