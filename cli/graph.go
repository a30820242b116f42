package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/analysis/graphdraw"
	"github.com/starling-learn/starling/internal/system/atomicfile"
)

func graphCommand(stop *stopper) *cobra.Command {
	return group("graph", "Generate, measure and draw topologies",
		graphGenCommand(stop), graphInfoCommand(), graphDrawCommand(stop))
}

func graphGenCommand(stop *stopper) *cobra.Command {
	var o graph.Options
	var out string
	var round int
	cmd := &cobra.Command{
		Use:     "gen [KIND]",
		Short:   "Generate a graph, as an edge list",
		Example: "  starling graph gen --kind smallworld --nodes 96 --degree 4 --out world.edges",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && cmd.Flags().Changed("kind") {
				return errors.New("the kind is given twice, as an argument and with --kind")
			}
			if len(args) == 1 {
				o.Kind = args[0]
			}
			o.Kind = strings.ToLower(o.Kind)
			if o.Kind == "dynamic" || o.Kind == "epidemic" {
				return fmt.Errorf("the kind %s changes every round, so it has no file; "+
					"run it with --set graph.kind=%[1]s", o.Kind)
			}
			if strings.EqualFold(filepath.Ext(out), ".adj") {
				return fmt.Errorf("%s: this writes an edge list, and *.adj is read as adjacency lists; "+
					"name it *.edges", out)
			}
			g, err := generateGraph(cmd, o, round)
			if err != nil {
				return err
			}
			var text bytes.Buffer
			_, _ = g.WriteTo(&text) // a buffer takes every write
			return writeOrPrint(stop, cmd.OutOrStdout(), out, text.Bytes())
		},
	}
	cmd.Flags().StringVar(&o.Kind, "kind", "regular",
		"ring, star, full, regular, smallworld, torus, random, none, exponential or base")
	cmd.Flags().IntVar(&o.Nodes, "nodes", 16, "the number of nodes")
	cmd.Flags().IntVar(&o.Degree, "degree", 0,
		"neighbours a node, for regular, smallworld, random and base (default 3, or the nearest possible)")
	cmd.Flags().BoolVar(&o.Directed, "directed", false,
		"make the edges run one way, for ring, torus, regular, smallworld and random")
	cmd.Flags().IntVar(&round, "round", 0, "for exponential and base, only the edges of this round, from 1")
	cmd.Flags().Float64Var(&o.Rewire, "rewire", 0.1, "the chance that smallworld moves an edge")
	cmd.Flags().Int64Var(&o.Seed, "seed", 1, "the seed; a run with this graph.seed has the same graph")
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write, instead of standard output")
	return cmd
}

// generateGraph returns the whole graph, or with --round that round's part of a cycle.
func generateGraph(cmd *cobra.Command, o graph.Options, round int) (*graph.Graph, error) {
	g, err := graph.Generate(o)
	if err != nil {
		return nil, err
	}
	if o.Directed && !g.Directed() {
		return nil, fmt.Errorf("the kind %s has no directed form; ring, torus, regular, smallworld and random have", o.Kind)
	}
	oneRound := cmd.Flags().Changed("round")
	if !oneRound && o.Kind != "exponential" && o.Kind != "base" {
		return g, nil
	}
	rounds, err := graph.Cycle(o)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--round: %w", err)
	case !oneRound:
		fmt.Fprintf(cmd.ErrOrStderr(), "note: these are the edges of a whole cycle, whose length is %d, and --round gives "+
			"one round's; a file is a fixed graph, so run the cycle with --set graph.kind=%s\n", len(rounds), o.Kind)
		return g, nil
	case round < 1:
		return nil, fmt.Errorf("--round %d is out of range: rounds count from 1", round)
	}
	return rounds[(round-1)%len(rounds)], nil
}

// loadGraph reads a file, as a directed graph if the flag or the file says so.
func loadGraph(path string, directed bool) (*graph.Graph, error) {
	if directed {
		return graph.LoadDirected(path)
	}
	return graph.Load(path)
}

const directedUsage = "read each edge as running one way, from its first node to its second"

// writeOrPrint sends content to a file, or to stdout if the path is empty.
func writeOrPrint(stop *stopper, stdout io.Writer, path string, content []byte) error {
	if path == "" {
		_, err := stdout.Write(content)
		return failed(err)
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a directory; name a file with --out", path)
	case err == nil && !info.Mode().IsRegular():
		// A device or pipe must not be replaced. It may block for ever, so a stop does not wait for it.
		return failed(os.WriteFile(path, content, 0o666))
	}
	if err := stop.beginSaving(); err != nil {
		return err
	}
	err = atomicfile.WriteBytes(path, content)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return err // --out is at fault
	}
	return failed(err)
}

func graphInfoCommand() *cobra.Command {
	var asJSON, directed bool
	cmd := &cobra.Command{
		Use:   "info FILE",
		Short: "Print a graph's size, diameter and spectral gap",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			g, err := loadGraph(args[0], directed)
			if err != nil {
				return err
			}
			f := measureGraph(g)
			if asJSON {
				return failed(printJSON(cmd.OutOrStdout(), f))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), f.text())
			return failed(err)
		},
	}
	cmd.Flags().BoolVar(&directed, "directed", false, directedUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func graphDrawCommand(stop *stopper) *cobra.Command {
	var out, format string
	var directed bool
	cmd := &cobra.Command{
		Use:     "draw FILE",
		Short:   "Draw a graph as SVG, PNG or DOT",
		Example: "  starling graph draw world.edges --out world.png",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			format = strings.ToLower(cmp.Or(format, strings.TrimPrefix(filepath.Ext(out), "."), "svg"))
			if format == "gv" {
				format = "dot"
			}
			if format == "png" && out == "" && term.IsTerminal(int(os.Stdout.Fd())) {
				return errors.New("a PNG cannot be shown here; name a file with --out")
			}
			g, err := loadGraph(args[0], directed)
			if err != nil {
				return err
			}
			picture, err := graphdraw.Draw(g, format)
			if err != nil {
				return err
			}
			return writeOrPrint(stop, cmd.OutOrStdout(), out, picture)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write, instead of standard output")
	cmd.Flags().BoolVar(&directed, "directed", false, directedUsage)
	cmd.Flags().StringVar(&format, "format", "", "svg, png or dot (default: by the extension of --out, or svg)")
	return cmd
}
