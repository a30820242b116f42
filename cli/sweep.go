package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

func sweepCommand(own Options, stop *stopper) *cobra.Command {
	var flags gridFlags
	o := own.forRun()
	cmd := &cobra.Command{
		Use:   "sweep STUDY|CONFIG [--vary key=a,b]... --out DIR",
		Short: "Run a study or a grid of configs, and compare the runs",
		Long: "Run a study's settings, or every combination of the varied keys, over the same seeds. " +
			"Print the means and their 95% intervals, and write tables and figures.\n" +
			"Repeat the command to go on, also with more seeds, values, settings, rounds or duration: " +
			"finished runs are skipped, and the others resumed.",
		Example: "  starling sweep study.toml --out runs/study\n" +
			"  starling sweep unequal --out runs/unequal\n" +
			"  starling sweep quickstart --vary graph.kind=ring,regular,full --seeds 3 --target 75 --out runs/topology",
		Args: arguments(1, 1),
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&o.Out, "out", "", "the sweep's `folder`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Out == "" {
			return errors.New("a sweep needs its folder named with --out")
		}
		config, study, err := experiment.LoadStudy(args[0])
		if err != nil {
			return err
		}
		grid, err := flags.gridOf(cmd, study)
		if err != nil {
			return err
		}
		display := newDisplay(cmd.ErrOrStderr())
		o.Progress = display.progress
		o.Notice = display.notice
		grid.Starting = func(number, total int, name string) {
			display.close()
			display.notice(fmt.Sprintf("run %d/%d: %s", number, total, name))
		}
		if err := stop.beginSaving(); err != nil {
			return err
		}
		result, err := experiment.Sweep(cmd.Context(), config, grid, o)
		display.close()
		if result != nil {
			printSweep(cmd.OutOrStdout(), result, o.Out)
		}
		return failed(err)
	}
	return cmd
}

func printSweep(w io.Writer, result *experiment.SweepResult, out string) {
	if result.Table == "" {
		fmt.Fprintf(w, "runs left in all parts: %d; the part that ends last writes the tables and figures, "+
			"and the command without --part does whatever is left\n", result.Left)
		return
	}
	fmt.Fprintln(w, result.Table)
	for _, file := range [][2]string{
		{"table", plan.ResultsFile}, {"report", runlog.ReportFile},
		{"tables", report.TablesDir}, {"figures", report.FiguresDir},
	} {
		path := filepath.Join(out, file[1])
		if _, err := os.Stat(path); err == nil {
			fmt.Fprintf(w, "%-7s %s\n", file[0], path)
		}
	}
}

// gridFlags say which runs a sweep has, and which of them this process does.
type gridFlags struct {
	grid        experiment.Grid
	seeds, part string
	target      float64
}

func (g *gridFlags) register(cmd *cobra.Command) {
	(*overrides)(&g.grid.Set).register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&g.grid.Vary, "vary", nil,
		"a key and its values, as in `key=a,b`; commas inside brackets do not split; may be repeated")
	flags.StringVar(&g.seeds, "seeds", "",
		"the `number` of seeds, counting up from the config's, or a list such as 4,5,6 or 4, (default: the study's, or 1)")
	flags.Float64Var(&g.target, "target", 0, "also give the rounds, bytes and seconds to reach this accuracy, in `percent`")
	flags.StringVar(&g.grid.Baseline, "baseline", "",
		"the `setting` that the others are compared with, seed by seed (default: the study's, or the first)")
	flags.StringVar(&g.grid.Keep, "keep", "",
		"`what` to keep of a run that has ended: all, or logs to remove its models and checkpoints")
	flags.StringVar(&g.part, "part", "", "do only the Ith of N parts, as `I/N` with I from 1; parts may run at once")
}

func (g *gridFlags) gridOf(cmd *cobra.Command, study *experiment.Study) (grid experiment.Grid, err error) {
	grid = g.grid
	grid.Study = study
	given := cmd.Flags().Changed
	if given("target") {
		grid.Target = &g.target
	}
	if given("part") {
		if grid.Part, grid.Parts, err = parsePart(g.part); err != nil {
			return grid, err
		}
	}
	switch {
	case given("seeds"):
		grid.Seeds, grid.SeedList, err = parseSeeds(g.seeds)
	case study != nil:
	case len(grid.Vary) == 0:
		err = errors.New("say what to sweep, with --vary key=a,b or --seeds N, or with a study in place of the config")
	default:
		grid.Seeds = 1
	}
	return grid, err
}

// parseSeeds reads a count, or a list, which has a comma or brackets.
func parseSeeds(text string) (count int, list []int64, err error) {
	malformed := fmt.Errorf("--seeds takes how many there are, as in 3, or a list, as in 4,5,6, and not %.60q", text)
	if !strings.ContainsAny(text, ",[") {
		whole, err := strconv.ParseInt(strings.TrimSpace(text), 0, 32)
		if err != nil || whole < 1 {
			return 0, nil, malformed
		}
		return int(whole), nil, nil
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(strings.Trim(text, "[] "), ","), ",") {
		seed, err := strconv.ParseInt(strings.TrimSpace(entry), 10, 64)
		if err != nil {
			return 0, nil, malformed
		}
		list = append(list, seed)
	}
	return 0, list, nil
}

func parsePart(text string) (part, parts int, err error) {
	before, after, _ := strings.Cut(text, "/")
	part, partErr := strconv.Atoi(strings.TrimSpace(before))
	parts, partsErr := strconv.Atoi(strings.TrimSpace(after))
	if partErr != nil || partsErr != nil || parts < 1 {
		return 0, 0, fmt.Errorf("--part takes this part's number and how many there are, as in 2/8, and not %.60q", text)
	}
	return part, parts, nil
}
