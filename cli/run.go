package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/store/runlog"
)

func runCommand(own Options, stop *stopper) *cobra.Command {
	var sets overrides
	o := own.forRun()
	cmd := &cobra.Command{
		Use:   "run [CONFIG]",
		Short: "Run this machine's nodes",
		Long:  "Run this machine's nodes. CONFIG is a TOML file, or the name of an example that `starling init` lists; the default is quickstart.",
		Args:  arguments(0, 1),
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&o.Out, "out", "", "the run `folder` (default: a new one under runs/)")
	cmd.Flags().IntVar(&o.Machine, "machine", 0, "this machine's `index` in cluster.machines (default: the launcher's rank)")
	cmd.Flags().BoolVar(&o.Resume, "resume", false, "go on from the checkpoints in --out")
	cmd.Flags().IntSliceVar(&o.Without, "without", nil, "with --resume, the `indices` of machines that are gone for good, as in 2,3")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := sets.load(args)
		if err != nil {
			return err
		}
		machines := len(config.Cluster.Machines)
		if machines > 1 && !cmd.Flags().Changed("machine") {
			if o.Machine, err = machineFromLauncher(machines); err != nil {
				return err
			}
		}
		if err := stop.beginSaving(); err != nil {
			return err
		}
		if o.Out == "" {
			if machines > 0 || o.Resume {
				return errors.New("a cluster and --resume need the run folder named with --out")
			}
			if o.Out, err = newRunFolder(configName(args)); err != nil {
				return err
			}
			defer removeIfUnused(o.Out)
		}
		display := newDisplay(cmd.ErrOrStderr())
		o.Progress, o.Notice = display.progress, display.notice
		summary, err := experiment.Run(cmd.Context(), config, o)
		display.close()
		if summary != nil {
			printSummary(cmd.OutOrStdout(), summary, o.Out)
		}
		if summary != nil && summary.Status == runlog.Interrupted && !countsQueries(summary) {
			err = fmt.Errorf("%w; to go on, repeat the command with --resume --out %s", err, o.Out)
		}
		return failed(err)
	}
	return cmd
}

// newRunFolder makes a folder under runs/ that no other run has.
func newRunFolder(config string) (string, error) {
	name := strings.TrimSuffix(filepath.Base(config), filepath.Ext(config))
	base := filepath.Join("runs", name+time.Now().Format("-20060102-150405"))
	for dir, n := base, 2; ; dir, n = fmt.Sprint(base, "-", n), n+1 {
		if err := os.MkdirAll("runs", 0o777); err != nil {
			return "", fmt.Errorf("%w; name a folder with --out", err)
		}
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// removeIfUnused leaves no trace of a run that was refused. Folders that hold anything stay.
func removeIfUnused(dir string) {
	if entries, _ := os.ReadDir(dir); len(entries) == 1 && strings.HasPrefix(entries[0].Name(), ".lock") {
		_ = os.Remove(filepath.Join(dir, entries[0].Name()))
	}
	if os.Remove(dir) == nil {
		_ = os.Remove(filepath.Dir(dir))
	}
}

// countsQueries reports whether a run answered a client's queries. Such a run has no rounds, and cannot be resumed.
func countsQueries(s *experiment.Summary) bool { return s.Client != nil }

func printSummary(w io.Writer, s *experiment.Summary, dir string) {
	line := func(name, format string, args ...any) {
		fmt.Fprintf(w, "%-9s %s\n", name, fmt.Sprintf(format, args...))
	}
	unit := "rounds"
	if countsQueries(s) {
		unit = "queries"
	}
	line("status", "%s: %d nodes, %d %s, %.1f s", s.Status, len(s.Nodes), s.Rounds, unit, s.Seconds)
	if s.MissingMachines != nil {
		line("missing", "machines %v did not report", s.MissingMachines)
	}
	if s.AccuracyMean != nil {
		line("accuracy", "%.2f%% mean, %.2f%% lowest", *s.AccuracyMean, *s.AccuracyMin)
	}
	if s.LevelAccuracy != nil {
		line("levels", "%.2f", s.LevelAccuracy)
	}
	if s.Waits != nil {
		line("waits", "%d", *s.Waits)
	}
	if l := s.LatencyMS; l != nil {
		line("latency", "%.1f ms mean, %.1f p50, %.1f p99, %.1f p99.5, %.1f p99.9", l.Mean, l.P50, l.P99, l.P995, l.P999)
		line("estimates", "%d answers were reconstructed", *s.Reconstructed)
	}
	line("traffic", "%s, %s a node", humanize.Bytes(uint64(s.BytesSent)), humanize.Bytes(uint64(s.BytesSent)/uint64(max(1, len(s.Nodes)))))
	if s.CutOff != nil {
		line("cut off", "machines %v trained cut off from the majority, so their models may be far from the rest", s.CutOff)
	}
	line("folder", "%s", dir)
}
