package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/analysis/studies"
)

//go:embed study.toml
var studyTemplate string

// exampleText returns a built-in config or study.
func exampleText(name string) (string, error) {
	if text, isStudy := studies.Text(name); isStudy {
		return text, nil
	}
	return configs.Example(name)
}

func initCommand() *cobra.Command {
	var study bool
	cmd := &cobra.Command{
		Use:   "init [EXAMPLE | --study]",
		Short: "Print a commented config or study, or list the examples",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if study && len(args) == 1 {
				return errors.New("--study takes no example; name one as the base in the file that it prints")
			}
			if study {
				fmt.Fprint(cmd.OutOrStdout(), studyTemplate)
				return nil
			}
			if len(args) == 1 {
				text, err := exampleText(args[0])
				fmt.Fprint(cmd.OutOrStdout(), text)
				return err
			}
			for _, name := range append(configs.Examples(), studies.Names()...) {
				text, _ := exampleText(name)
				title, _, _ := strings.Cut(strings.TrimPrefix(text, "# "), "\n")
				title, _, _ = strings.Cut(title, ". ")
				fmt.Fprintf(cmd.OutOrStdout(), "%-18s %s\n", name, strings.TrimSuffix(title, "."))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&study, "study", false, "print a commented study, for check and sweep")
	return cmd
}
