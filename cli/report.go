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
		Short: "Write an HTML page, tables and figures about runs or sweeps",
		Long: "Write one self-contained HTML page about a run, several runs, a sweep or one of its settings, " +
			"and save its tables and figures. The runs may still be under way.\n" +
			"The flags that choose what is shown win over a study's [report] table.",
		Example: "  starling report runs/study --tables tables --figures figures --format pdf\n" +
			"  starling report runs/study --only Full --only Delta --label Delta=Ours --limit accuracy=60: --figures figures",
		Args: arguments(1, -1),
	}
	out := cmd.Flags().String("out", "", "the page's `file` (default: report.html, in DIR if there is one, and else here)")
	figures := cmd.Flags().String("figures", "", "also save each figure in this `folder`")
	format := cmd.Flags().String("format", "svg", "the saved figures' `format`: svg or pdf")
	tables := cmd.Flags().String("tables", "", "also save the tables in this `folder`, as CSV and for LaTeX")
	var choices viewFlags
	choices.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		*format = strings.ToLower(*format)
		if !slices.Contains(report.Formats, *format) {
			return fmt.Errorf("--format must be %s, not %q", strings.Join(report.Formats, " or "), *format)
		}
		if cmd.Flags().Changed("format") && *figures == "" {
			return errors.New("--format is that of the saved figures; name their folder with --figures")
		}
		view, err := choices.parse()
		if err != nil {
			return err
		}
		page, err := report.LoadAs(view, dirs...)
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
		if *tables != "" {
			saved, err := page.SaveTables(*tables)
			if err != nil {
				return failed(err)
			}
			paths = append(paths, saved...)
		}
		if err := page.Save(*out); err != nil {
			return failed(err)
		}
		fmt.Fprintln(cmd.OutOrStdout(), strings.Join(append([]string{*out}, paths...), "\n"))
		return nil
	}
	return cmd
}
