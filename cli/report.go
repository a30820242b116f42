package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/runlog"
)

func reportCommand(stop *stopper) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Write an HTML page about a run, several runs or a sweep",
		Long: "Write one self-contained HTML page about a run, several runs or a sweep. " +
			"The runs may still be under way.",
		Args: arguments(1, -1),
	}
	out := cmd.Flags().String("out", "", "the page's `file` (default: report.html, in DIR if there is one, and else here)")
	figures := cmd.Flags().String("figures", "", "also save each figure in this `folder`")
	format := cmd.Flags().String("format", "svg", "the saved figures' `format`: svg or pdf")
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		*format = strings.ToLower(*format)
		if !slices.Contains(report.Formats, *format) {
			return fmt.Errorf("--format must be %s, not %q", strings.Join(report.Formats, " or "), *format)
		}
		if cmd.Flags().Changed("format") && *figures == "" {
			return errors.New("--format is that of the saved figures; name their folder with --figures")
		}
		page, err := report.Load(dirs...)
		if err != nil {
			return err
		}
		if *out == "" {
			*out = runlog.ReportFile
			if len(dirs) == 1 {
				*out = filepath.Join(dirs[0], runlog.ReportFile)
			}
		}
		if err := stop.beginSaving(); err != nil {
			return err
		}
		var paths []string
		if *figures != "" {
			paths, err = page.SaveFigures(*figures, *format)
			if err != nil {
				return failed(err)
			}
		}
		if err := page.Save(*out); err != nil {
			return failed(err)
		}
		fmt.Fprintln(cmd.OutOrStdout(), strings.Join(append([]string{*out}, paths...), "\n"))
		return nil
	}
	return cmd
}
