package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/analysis/coverage"
	"github.com/starling-learn/starling/internal/runlog"
)

func sharedCommand() *cobra.Command {
	var asJSON bool
	var graphFile string
	var bound float64
	var scores int
	cmd := &cobra.Command{
		Use:   "shared DIR",
		Short: "Analyse the indices that the nodes of a run shared",
		Long: "Analyse the indices that the nodes shared, " +
			"in a run with log.shared = true or in decentralizepy's shared_params folders.",
		Example: "  starling run topk --set log.shared=true --out runs/topk\n  starling shared runs/topk",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(bound >= 0 && bound <= 1) {
				return fmt.Errorf("--lower-bound %v is out of range: 0 to 1", bound)
			}
			logs, err := coverage.Find(args[0])
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("scores") {
				return printScores(cmd.Context(), cmd.OutOrStdout(), logs, scores)
			}
			g, err := sharedGraph(cmd.ErrOrStderr(), args[0], graphFile)
			if err != nil {
				return err
			}
			logs.LowerBound = cmp.Or(bound, logs.LowerBound)
			if asJSON {
				return printCoverageJSON(cmd.Context(), cmd.OutOrStdout(), logs, g)
			}
			return printCoverage(cmd.Context(), cmd.OutOrStdout(), logs, g)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every node's count for every index")
	cmd.Flags().StringVar(&graphFile, "graph", "",
		"the `FILE` that says who is a neighbour (default: the run's graph.edges)")
	cmd.Flags().Float64Var(&bound, "lower-bound", 0,
		"the `share` of rounds that every index should be sent in (default: the run's)")
	cmd.Flags().IntVar(&scores, "scores", 0, "print the scores that this `NODE` logged, as CSV, instead")
	cmd.MarkFlagsMutuallyExclusive("json", "scores")
	return cmd
}

// sharedGraph returns the graph that held in every round of a run, or nil.
func sharedGraph(stderr io.Writer, run, file string) (*graph.Graph, error) {
	if file != "" {
		return graph.Load(file)
	}
	c, err := configs.Load(filepath.Join(run, runlog.ConfigFile))
	if err == nil && c.Graph.Changes() {
		fmt.Fprintln(stderr, "note: neighbours are not compared, because they changed every round")
		return nil, nil
	}
	g, err := graph.Load(filepath.Join(run, runlog.GraphFile))
	if errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintln(stderr, "note: neighbours are not compared; name the graph's file with --graph")
		return nil, nil
	}
	return g, err
}
