package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

func checkCommand(own Options) *cobra.Command {
	var sets overrides
	var connect bool
	var wait time.Duration
	o := own.forRun()
	cmd := &cobra.Command{
		Use:   "check [CONFIG|STUDY]",
		Short: "Validate a config or a study, and print the plan, memory and traffic",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("wait") && (!connect || wait <= 0) {
				return errors.New("--wait goes with --connect, and takes a time above 0, as in --connect --wait 5m")
			}
			config, study, err := experiment.LoadStudy(configName(args))
			if err != nil {
				return err
			}
			if study != nil {
				return checkStudy(cmd, config, experiment.Grid{Study: study, Set: sets}, o)
			}
			if err := sets.apply(config); err != nil {
				return err
			}
			description, err := experiment.Check(config, o)
			fmt.Fprint(cmd.OutOrStdout(), description)
			if err != nil || !connect {
				return err
			}
			o.Notice = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), message) }
			description, err = experiment.Connect(cmd.Context(), config, o, wait)
			fmt.Fprint(cmd.OutOrStdout(), description)
			return failed(err)
		},
	}
	sets.register(cmd)
	cmd.Flags().IntVar(&o.Machine, "machine", 0, "the `index` in cluster.machines of the machine to describe")
	cmd.Flags().BoolVar(&connect, "connect", false, "also try every other site, and say how it is reached or what is wrong")
	cmd.Flags().DurationVar(&wait, "wait", 10*time.Second, "with --connect, the `time` to keep trying, as in 5m")
	return cmd
}

func checkStudy(cmd *cobra.Command, base *configs.Config, grid experiment.Grid, o experiment.Options) error {
	if cmd.Flags().Changed("connect") || cmd.Flags().Changed("machine") {
		return errors.New("--connect and --machine are for a cluster, and each run of a study is on one machine")
	}
	description, err := experiment.CheckSweep(cmd.Context(), base, grid, o)
	fmt.Fprint(cmd.OutOrStdout(), description)
	return err
}
