package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [EXAMPLE]",
		Short: "Print a commented config, or list the examples",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				text, err := configs.Example(args[0])
				fmt.Fprint(cmd.OutOrStdout(), text)
				return err
			}
			for _, name := range configs.Examples() {
				text, _ := configs.Example(name)
				title, _, _ := strings.Cut(strings.TrimPrefix(text, "# "), "\n")
				title, _, _ = strings.Cut(title, ". ")
				fmt.Fprintf(cmd.OutOrStdout(), "%-14s %s\n", name, strings.TrimSuffix(title, "."))
			}
			return nil
		},
	}
}
