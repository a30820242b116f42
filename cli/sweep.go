package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

func sweepCommand(own Options, stop *stopper) *cobra.Command {
	var sets overrides
	var grid experiment.Grid
	o := own.forRun()
	cmd := &cobra.Command{
		Use:   "sweep CONFIG --vary key=a,b... --out DIR",
		Short: "Run a grid of configs, and compare them",
		Long: "Run every combination of the varied keys over the same seeds, " +
			"and print the means and their 95% intervals.\n" +
			"Repeat the command to go on: finished runs are skipped, and broken ones resumed.",
		Example: "  starling sweep quickstart --vary graph.kind=ring,regular,full --seeds 3 " +
			"--target 75 --out runs/topology",
		Args: arguments(1, 1),
	}
	sets.register(cmd)
	cmd.Flags().StringArrayVar(&grid.Vary, "vary", nil,
		"a key and its values, as in `key=a,b`; commas inside brackets do not split; may be repeated")
	cmd.Flags().IntVar(&grid.Seeds, "seeds", 1,
		"run each setting with this `number` of seeds, counting up from the config's")
	target := cmd.Flags().Float64("target", 0, "also give the rounds and bytes to reach this accuracy, in `percent`")
	cmd.Flags().StringVar(&o.Out, "out", "", "the sweep's `folder`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Out == "" {
			return errors.New("a sweep needs its folder named with --out")
		}
		if len(grid.Vary) == 0 && !cmd.Flags().Changed("seeds") {
			return errors.New("say what to sweep, with --vary key=a,b or --seeds N")
		}
		if cmd.Flags().Changed("target") {
			grid.Target = target
		}
		config, err := sets.load(args)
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
			fmt.Fprintf(cmd.OutOrStdout(), "%s\ntable   %s\nreport  %s\n",
				result.Table, filepath.Join(o.Out, plan.ResultsFile), filepath.Join(o.Out, runlog.ReportFile))
		}
		return failed(err)
	}
	return cmd
}
