package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
)

func checkCommand(own Options) *cobra.Command {
	var sets overrides
	o := own.forRun()
	cmd := &cobra.Command{
		Use:   "check [CONFIG]",
		Short: "Validate a config, and print the plan, memory and traffic",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := sets.load(args)
			if err != nil {
				return err
			}
			description, err := experiment.Check(config, o)
			fmt.Fprint(cmd.OutOrStdout(), description)
			return err
		},
	}
	sets.register(cmd)
	cmd.Flags().IntVar(&o.Machine, "machine", 0, "the `index` in cluster.machines of the machine to describe")
	return cmd
}
