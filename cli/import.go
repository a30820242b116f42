package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/starling-learn/starling/internal/analysis/decentralizepy"
)

func importCommand() *cobra.Command {
	var o decentralizepy.Options
	var sets overrides
	cmd := &cobra.Command{
		Use:     "import CONFIG.ini",
		Short:   "Print a decentralizepy config as Starling's TOML",
		Example: "  starling import config.ini --args machine0/args.json > run.toml",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Config = args[0]
			o.Sets = sets
			result, err := decentralizepy.Import(o)
			if err != nil {
				return err
			}
			if !term.IsTerminal(int(os.Stdout.Fd())) { // otherwise the comments already show them
				fmt.Fprint(cmd.ErrOrStderr(), result.Notes)
			}
			fmt.Fprint(cmd.OutOrStdout(), result.TOML)
			return nil
		},
	}
	cmd.Flags().StringVar(&o.Args, "args", "", "the args.json `FILE` of a run, which holds the nodes, rounds and graph")
	sets.register(cmd)
	return cmd
}
