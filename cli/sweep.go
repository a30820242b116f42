package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment/sweep"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/store/runlog"
)

func sweepCommand(own Options, stop *stopper) *cobra.Command {
	var sets overrides
	o := sweep.Options{Strategies: own.Strategies, Learners: own.Learners}
	cmd := &cobra.Command{
		Use:   "sweep CONFIG --vary key=a,b... --out DIR",
		Short: "Run a grid of configs, and compare them",
		Long: "Run every combination of the varied keys over the same seeds, and print the means and their 95% intervals.\n" +
			"Repeat the command to go on: finished runs are skipped, and broken ones resumed.",
		Example: "  starling sweep quickstart --vary graph.kind=ring,regular,full --seeds 3 --target 75 --out runs/topology",
		Args:    arguments(1, 1),
	}
	sets.register(cmd)
	cmd.Flags().StringArrayVar(&o.Vary, "vary", nil, "a key and its values, as in `key=a,b`; commas inside brackets do not split; may be repeated")
	cmd.Flags().IntVar(&o.Seeds, "seeds", 1, "run each setting with this `number` of seeds, counting up from the config's")
	target := cmd.Flags().Float64("target", 0, "also give the rounds and bytes to reach this accuracy, in `percent`")
	cmd.Flags().StringVar(&o.Out, "out", "", "the sweep's `folder`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Out == "" {
			return errors.New("a sweep needs its folder named with --out")
		}
		if len(o.Vary) == 0 && !cmd.Flags().Changed("seeds") {
			return errors.New("say what to sweep, with --vary key=a,b or --seeds N")
		}
		if cmd.Flags().Changed("target") {
			o.Target = target
		}
		config, err := sets.load(args)
		if err != nil {
			return err
		}
		display := newDisplay(cmd.ErrOrStderr())
		o.Progress = display.progress
		o.Notice = display.notice
		o.Starting = func(number, total int, name string) {
			display.close()
			display.notice(fmt.Sprintf("run %d/%d: %s", number, total, name))
		}
		s, err := sweep.New(cmd.Context(), config, o)
		if err != nil {
			return err
		}
		defer s.Close()
		if err := stop.beginSaving(); err != nil {
			return err
		}
		rows, err := s.Run(cmd.Context())
		display.close()
		if rows != nil {
			err = errors.Join(err, printRows(cmd.OutOrStdout(), rows, o.Out))
		}
		return failed(err)
	}
	return cmd
}

func printRows(stdout io.Writer, rows []report.Row, dir string) error {
	head, lines := report.Table(rows)
	var text strings.Builder
	for _, line := range append([][]string{head}, lines...) {
		text.WriteString(strings.Join(line, "\t") + "\n")
	}
	w := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintf(w, "%s\ntable\t%s\nreport\t%s\n", &text, filepath.Join(dir, sweep.ResultsFile), filepath.Join(dir, runlog.ReportFile))
	return errors.Join(err, w.Flush())
}
