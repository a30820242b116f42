package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/analysis/coverage"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// printCoverageJSON writes node by node, so that only one node's counts are in memory.
func printCoverageJSON(ctx context.Context, stdout io.Writer, logs *coverage.Logs, g *graph.Graph) error {
	out := bufio.NewWriter(stdout)
	write := func(prefix string, v any) error {
		_, _ = out.WriteString(prefix) // an error comes again with the next write
		return failed(json.NewEncoder(out).Encode(v))
	}
	before := `{"nodes":[`
	summary, err := logs.Analyse(ctx, g, func(node *coverage.Node) error {
		err := write(before, node)
		before = ","
		return err
	})
	if err != nil {
		return err
	}
	err = write(`],"summary":`, summary)
	_, _ = out.WriteString("}\n")
	return cmp.Or(err, failed(out.Flush()))
}

// printCoverage writes two tables: the parts of the vector, as means over the nodes, and then the nodes.
func printCoverage(ctx context.Context, stdout io.Writer, logs *coverage.Logs, g *graph.Graph) error {
	var nodes []string
	s, err := logs.Analyse(ctx, g, func(node *coverage.Node) error {
		nodes = append(nodes, coverageRow(strconv.Itoa(node.ID), node.Measures, 1))
		return nil
	})
	if err != nil {
		return err
	}
	const columns = "\tindices\tsent\tnever sent\tlongest gap\tround overlap\tneighbour overlap\tlower bound\n"
	text := fmt.Sprintf("%d nodes, %d rounds. %d of %d indices were never sent by any node.\n",
		s.Nodes, s.Rounds, s.NeverSharedByAny, s.Size)
	if s.LowerBound > 0 {
		text += fmt.Sprintf("The lower bound asks for every index in %.4g%% of the rounds.\n", 100*s.LowerBound)
	}
	text += "\npart (mean of nodes)" + columns
	for _, p := range s.Parts {
		text += coverageRow(p.Name, p.Measures, s.Nodes)
	}
	text += coverageRow("all", s.Measures, s.Nodes)
	text += "\nnode" + columns + strings.Join(nodes, "")
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprint(table, text); err != nil {
		return failed(err)
	}
	return failed(table.Flush())
}

// coverageRow words measures that are summed over some nodes, with the counts as means.
func coverageRow(name string, m coverage.Measures, nodes int) string {
	percent := func(share *float64) string {
		if share == nil {
			return "-"
		}
		return fmt.Sprintf("%.1f%%", 100*(*share))
	}
	mean := func(sum int) string {
		if sum%nodes == 0 {
			return strconv.Itoa(sum / nodes)
		}
		return fmt.Sprintf("%.1f", max(0.1, float64(sum)/float64(nodes))) // a few must not look like none
	}
	bound := "-"
	if m.BelowBound > 0 {
		bound = mean(m.BelowBound) + " below"
	} else if m.BoundMet != nil {
		bound = "met"
	}
	return fmt.Sprintf("%s\t%d\t%s\t%s\t%d\t%s\t%s\t%s\n",
		name, m.Size, percent(&m.Share), mean(m.NeverShared), m.LongestGap,
		percent(m.RoundOverlap), percent(m.NeighbourOverlap), bound)
}

// printScores writes a node's score for every index, in each round that it logged them, and whether it sent the index.
func printScores(ctx context.Context, stdout io.Writer, logs *coverage.Logs, node int) error {
	out := csv.NewWriter(stdout)
	_ = out.Write([]string{"round", "index", "part", "score", "shared"}) // Error reports failed writes
	return logs.EachScores(node, func(round int, scores []float32, shared []int32) error {
		index := 0
		for _, p := range logs.Parts {
			for range p.Size() {
				sent := "0"
				if len(shared) > 0 && int(shared[0]) == index {
					sent = "1"
					shared = shared[1:]
				}
				score := strconv.FormatFloat(float64(scores[index]), 'g', -1, 32)
				_ = out.Write([]string{strconv.Itoa(round), strconv.Itoa(index), sheet.Cell(p.Name), score, sent})
				index++
			}
		}
		out.Flush()
		return cmp.Or(failed(out.Error()), context.Cause(ctx))
	})
}
