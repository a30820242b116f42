package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/analysis/export"
)

func exportCommand(stop *stopper) *cobra.Command {
	var o export.Options
	cmd := &cobra.Command{
		Use:     "export DIR --out DIR",
		Short:   "Write the results of a run or a sweep as CSV, or in decentralizepy's layout",
		Example: "  starling export runs/topk --format csv --out tables",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Run = args[0]
			o.Note = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", text) }
			o.Format = strings.ToLower(o.Format)
			if o.Out == "" {
				return errors.New("name a new or empty folder with --out")
			}
			if err := stop.beginSaving(); err != nil {
				return err
			}
			files, err := export.Write(cmd.Context(), o)
			if _, writing := errors.AsType[export.WriteError](err); writing {
				return failed(err)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "wrote %d files to %s\n", len(files), o.Out)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.Format, "format", "csv", "csv or decentralizepy")
	cmd.Flags().StringVar(&o.Out, "out", "", "the folder `DIR` to write, which must be new or empty")
	cmd.Flags().BoolVar(&o.Indices, "indices", false,
		"with decentralizepy, also write shared_params/: a file for each node and round")
	return cmd
}
