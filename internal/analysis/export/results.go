package export

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog"
)

// This file writes decentralizepy's <rank>_results.json. Their eval/plot.py averages all the files of a run, the
// server's too, and puts their curves side by side in tables. So every file must have the bytes of the same rounds,
// and its training loss, test loss and accuracy at the same rounds, whichever of them the node itself has logged.

// line is what those files need of a line of metrics.jsonl.
type line struct {
	Round          int
	BytesSent      int64    `json:"bytes_sent"`
	IndexBytesSent int64    `json:"index_bytes_sent"`
	TrainLoss      *float64 `json:"train_loss"`
	Loss, Accuracy *float64
	Metrics        struct {
		ShardLoss          *float64 `json:"shard_loss"`
		ValidationLoss     *float64 `json:"validation_loss"`
		ValidationAccuracy *float64 `json:"validation_accuracy"`
	}
}

// rounds is what the nodes of a run have logged between them.
type rounds struct {
	logged    []int // rising
	evaluated map[int]bool
	global    map[int]line // the coordinator's lines, by round
}

// readRounds goes through all logs, and notes where the files will not mean what theirs do.
func (r *run) readRounds(c *configs.Config) (rounds, error) {
	all := rounds{evaluated: map[int]bool{}, global: map[int]line{}}
	logged := map[int]bool{}
	var sent, indices, wholeShard bool
	for _, node := range r.folders() {
		err := eachRecord(r, node, runlog.MetricsFile, func(l line) {
			logged[l.Round] = true
			if l.Loss != nil || l.Accuracy != nil {
				all.evaluated[l.Round] = true
			}
			if node == runlog.Coordinator {
				all.global[l.Round] = l
			}
			sent = sent || l.BytesSent > 0
			indices = indices || l.IndexBytesSent > 0
			wholeShard = wholeShard || l.Metrics.ShardLoss != nil
		})
		if err != nil {
			return rounds{}, err
		}
	}
	all.logged = slices.Sorted(maps.Keys(logged))
	if len(all.logged) == 0 {
		return all, nil
	}
	gossip := c.Mode == "gossip"
	switch {
	case !gossip:
		r.note(r.name, "train_loss is the mean loss of the round's mini-batches, "+
			"and a client has the coordinator's scores wherever it has none of its own")
	case !wholeShard && len(all.evaluated) > 0:
		r.note(r.name, "train_loss is the mean loss of the round's mini-batches; "+
			"theirs is that of the whole shard after averaging, which a run with eval.train = true logs")
	}
	if gossip && !c.Sharing.Synchronous {
		r.note(r.name, "without the barrier each node counts its own rounds, so their means by round mix different times; "+
			"--format csv has the seconds")
	}
	sparse := c.Federated.Keep < 1
	if gossip {
		sparse = !slices.Contains([]string{"full", "random", "delta", "lowrank"}, c.Sharing.Strategy)
	}
	if sparse && sent && !indices {
		r.note(r.name, "the logs count no bytes of indices, so total_meta is 0")
	}
	if !sent && len(all.evaluated) > 1 {
		r.note(r.name, "no bytes were sent, and their plot.py fails on such a run, as it draws scores against bytes")
	}
	return all, nil
}

// series is a value by round. Their plots take the keys in the file's order, so it must be by number and not by text.
type series []string

// add appends a number. One that is missing is written as Python writes NaN, and leaves a gap in a plot.
func (s *series) add(round int, value any) {
	*s = append(*s, fmt.Sprintf(`"%d":%s`, round, cmp.Or(cell(value), "NaN")))
}

func (s series) String() string { return "{" + strings.Join(s, ",") + "}" }

// results writes the curves of a node.
func (r *run) results(all rounds, node any, name string) error {
	own := map[int]line{}
	if err := eachRecord(r, node, runlog.MetricsFile, func(l line) { own[l.Round] = l }); err != nil {
		return err
	}
	var trainLoss, testLoss, accuracy, validationLoss, validationAccuracy, sent, meta, data series
	var latest line // totals stand still in the rounds that a node takes no part in
	for _, round := range all.logged {
		l, tookPart := own[round]
		if tookPart {
			latest = l
		}
		sent.add(round, latest.BytesSent)
		meta.add(round, latest.IndexBytesSent)
		data.add(round, latest.BytesSent-latest.IndexBytesSent)
		if !all.evaluated[round] {
			continue
		}
		global := all.global[round]
		scores := []*float64{
			cmp.Or(l.Metrics.ShardLoss, l.TrainLoss, global.TrainLoss),
			cmp.Or(l.Loss, global.Loss), cmp.Or(l.Accuracy, global.Accuracy),
		}
		for i, s := range []*series{&trainLoss, &testLoss, &accuracy} {
			s.add(round, scores[i])
		}
		if slices.Contains(scores, nil) {
			r.note(r.name, "a score that a node has not measured is NaN, which leaves a gap in their plots")
		}
		if l.Metrics.ValidationLoss != nil {
			validationLoss.add(round, l.Metrics.ValidationLoss)
		}
		if l.Metrics.ValidationAccuracy != nil {
			validationAccuracy.add(round, l.Metrics.ValidationAccuracy)
		}
	}
	return r.file(name, func(w io.Writer) error {
		fmt.Fprintf(w, `{"train_loss":%v,"test_loss":%v,"test_acc":%v,"validation_loss":%v,"validation_acc":%v,`,
			trainLoss, testLoss, accuracy, validationLoss, validationAccuracy)
		fmt.Fprintf(w, `"total_bytes":%v,"total_meta":%v,"total_data_per_n":%v}`+"\n", sent, meta, data)
		return nil
	})
}
