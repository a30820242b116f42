package runlog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Origin is the point that a node goes on from. Load finds it without changing a file, and Rewind goes there.
type Origin struct {
	Totals Totals
	// Exact is set if the node's state is that of the round. Otherwise it is an earlier one's, or the initial one.
	Exact bool
	// Outcome is what was given to SaveCheckpoint. It is nil if there is no checkpoint, or that has none.
	Outcome json.RawMessage

	sizes map[string]int64 // of the logs
}

// Load restores state from the newest checkpoint that is not after a round, if there is one.
// Round 0 is the beginning, which has no checkpoint.
func (n *Node) Load(round int, state State) (Origin, error) {
	earlier, exact := slices.BinarySearch(n.checkpoints, round)
	var header checkpointHeader
	var err error
	switch {
	case exact:
		header, err = n.restore(round, state)
	case earlier > 0:
		header, err = n.restore(n.checkpoints[earlier-1], state)
	}
	origin := Origin{Totals: header.Totals, Exact: exact || round == 0, Outcome: header.Outcome, sizes: header.Logs}
	if err != nil || origin.Exact {
		return origin, err
	}
	// No checkpoint says where the round ends in the logs, or what the node had counted. The logs themselves do.
	origin.Totals.Rounds = round
	origin.sizes = map[string]int64{}
	origin.sizes[MetricsFile], err = n.scanMetrics(round, origin.Totals.take)
	if err == nil {
		origin.sizes[SharedFile], err = sharedlog.SizeUpTo(n.Path(SharedFile), round)
	}
	return origin, err
}

func (n *Node) restore(round int, state State) (checkpointHeader, error) {
	header, saved, err := n.readCheckpoint(round)
	r := bytes.NewReader(saved)
	regrouper, regroups := state.(Regrouper)
	regroups = regroups && regrouped(n.Layout, header.Layout)
	if err == nil && regroups {
		err = regrouper.RestoreRegrouped(r)
	} else if err == nil {
		err = state.Restore(r)
	}
	tooLong := err == nil && r.Len() > 0 && !regroups
	tooShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if tooLong || tooShort {
		err = errors.New("the checkpoint does not fit this model, optimizer and strategy")
	}
	if err != nil {
		return header, textfile.Blame(n.checkpointPath(round), err)
	}
	return header, nil
}

// take brings the totals up to a line of the log.
func (t *Totals) take(m Metrics) {
	t.Seconds = max(t.Seconds, m.Seconds)
	t.BytesSent = max(t.BytesSent, m.BytesSent)
	t.IndexBytesSent = max(t.IndexBytesSent, m.IndexBytesSent)
	t.Missed = max(t.Missed, m.Missed)
	t.Score(m)
}

// LastLogged returns the last round in the node's metrics that is not after limit, or 0.
func (n *Node) LastLogged(limit int) (round int, err error) {
	_, err = n.scanMetrics(limit, func(m Metrics) { round = m.Round })
	return round, err
}

// LastEvaluation returns the last line with a loss that is not after a round. It is empty if there is none.
func (n *Node) LastEvaluation(limit int) (line Metrics, err error) {
	_, err = n.scanMetrics(limit, func(m Metrics) {
		if m.Loss != nil {
			line = m
		}
	})
	return line, err
}

// scanMetrics visits the lines up to a round, and returns their length in bytes.
func (n *Node) scanMetrics(round int, visit func(Metrics)) (size int64, err error) {
	f, err := os.Open(n.Path(MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, textfile.Blame(n.Path(MetricsFile), err)
	}
	defer f.Close()
	r := bufio.NewReader(f)
	for {
		line, err := r.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return size, nil // without a torn last line
		} else if err != nil {
			return 0, textfile.Blame(n.Path(MetricsFile), err)
		}
		// A damaged line stays, as cutting there would take the good ones after it too.
		var m Metrics
		if json.Unmarshal(line, &m) == nil {
			if m.Round > round {
				return size, nil
			}
			visit(m)
		}
		size += int64(len(line))
	}
}

// Rewind makes the node's folder, or takes it back to an origin. Only what is after that round goes.
func (n *Node) Rewind(to Origin) error {
	if err := os.MkdirAll(n.Dir, 0o777); err != nil {
		return textfile.Blame(n.Dir, err)
	}
	// Later checkpoints go first: they would point past the end of the cut logs.
	if err := n.Prune(func(round int) bool { return round <= to.Totals.Rounds }); err != nil {
		return err
	}
	atomicfile.Sweep(n.Dir)
	return n.cutLogs(to.sizes)
}

// cutLogs shortens the logs to the given sizes, and takes a torn last line off the events.
func (n *Node) cutLogs(sizes map[string]int64) error {
	if events, err := os.ReadFile(n.Path(EventsFile)); err == nil {
		whole := bytes.LastIndexByte(events, '\n') + 1
		if err := os.Truncate(n.Path(EventsFile), int64(whole)); err != nil {
			return err
		}
	}
	for _, log := range logs {
		info, err := os.Stat(n.Path(log))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			n.sizes[log] = min(sizes[log], info.Size())
			err = os.Truncate(n.Path(log), n.sizes[log])
		}
		if err != nil {
			return textfile.Blame(n.Path(log), err)
		}
	}
	return nil
}
