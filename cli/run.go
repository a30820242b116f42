package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/text/suggest"
)

func runCommand(own Options, stop *stopper, parent *attachment) *cobra.Command {
	var sets overrides
	var without []string
	o := own.forRun()
	cmd := &cobra.Command{
		Use:   "run [CONFIG]",
		Short: "Run this machine's nodes",
		Long: "Run this machine's nodes. CONFIG is a TOML file, or the name of an example that `starling init` lists; " +
			"the default is quickstart.",
		Args: arguments(0, 1),
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&o.Out, "out", "", "the run `folder` (default: a new one under runs/)")
	cmd.Flags().IntVar(&o.Machine, "machine", 0,
		"this machine's `index` in cluster.machines (default: the launcher's rank)")
	cmd.Flags().BoolVar(&o.Resume, "resume", false, "go on from the checkpoints in --out")
	cmd.Flags().StringSliceVar(&without, "without", nil,
		"with --resume, the `machines` that are gone for good, by index or by a site's name, as in 2,3 or north")
	cmd.Flags().StringVar(&o.Metrics, "metrics", "", "serve Prometheus metrics and /healthz on this `host:port`")
	cmd.Flags().VarPF(parent, "attached", "", "report to the Python package, in this version of its protocol").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := configName(args)
		if parent.isActive() && len(args) == 0 {
			// A config that is a Python dict comes as overrides of an empty file.
			args = []string{os.DevNull}
			name = "python"
		}
		config, err := sets.load(args)
		if err != nil {
			return err
		}
		if parent.isActive() {
			parent.watchParent(config, stop)
		}
		if o.Without, err = findMachines(without, config.Cluster.Sites); err != nil {
			return err
		}
		machines := len(config.Cluster.Machines)
		if machines > 1 && !cmd.Flags().Changed("machine") {
			o.Machine, err = machineFromLauncher(machines)
			if err != nil {
				return err
			}
		}
		if err := stop.beginSaving(); err != nil {
			return err
		}
		if o.Out == "" && len(config.Cluster.Sites) == 0 { // a site that only relays needs none, and Run knows which do
			if machines > 0 || o.Resume {
				return errors.New("a cluster and --resume need the run folder named with --out")
			}
			o.Out, err = newRunFolder(name)
			if err != nil {
				return err
			}
			defer removeIfUnused(o.Out)
		}
		if parent.isActive() {
			return failed(parent.run(cmd.Context(), config, o))
		}
		return failed(runDisplayed(cmd, config, o))
	}
	return cmd
}

// findMachines returns the indices of those that --without names. A name that looks like a number is still a name.
func findMachines(words []string, sites []configs.Site) (machines []int, err error) {
	var names []string
	for _, site := range sites {
		names = append(names, strings.TrimSpace(site.Name))
	}
	for _, word := range words {
		word = strings.TrimSpace(word)
		machine := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, word) })
		if machine < 0 {
			machine, err = strconv.Atoi(word)
		}
		switch {
		case err != nil && len(names) == 0:
			return nil, fmt.Errorf("--without takes the indices of machines, as in 2,3, and not %.64q", word)
		case err != nil:
			return nil, fmt.Errorf("--without: %w", suggest.Unknown("site", word, names))
		}
		machines = append(machines, machine)
	}
	return machines, nil
}

// runDisplayed runs for a person, with progress and closing lines.
func runDisplayed(cmd *cobra.Command, config *configs.Config, o experiment.Options) error {
	display := newDisplay(cmd.ErrOrStderr())
	o.Progress = display.progress
	o.Notice = display.notice
	summary, err := experiment.Run(cmd.Context(), config, o)
	display.close()
	if summary != nil {
		printSummary(cmd.OutOrStdout(), summary, config, o.Out)
	}
	if canGoOn(summary) {
		return fmt.Errorf("%w; to go on, repeat the command with --resume --out %s", err, o.Out)
	}
	return err
}

// canGoOn reports whether a run was stopped, and can be resumed. The summary is nil if it never started.
func canGoOn(summary *experiment.Summary) bool {
	return summary != nil && summary.Status == runlog.Interrupted && !countsQueries(summary) && summary.BytesRelayed == nil
}

// newRunFolder makes a folder under runs/ that no other run has.
func newRunFolder(config string) (string, error) {
	name := strings.TrimSuffix(filepath.Base(config), filepath.Ext(config))
	base := filepath.Join("runs", name+time.Now().Format("-20060102-150405"))
	dir := base
	for next := 2; ; next++ {
		// The parent is made each time, as a refused run beside this one may have removed it.
		if err := os.MkdirAll("runs", 0o777); err != nil {
			return "", fmt.Errorf("%w; name a folder with --out", err)
		}
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
		dir = fmt.Sprint(base, "-", next)
	}
}

// removeIfUnused leaves no trace of a run that was refused. Folders that hold anything stay.
func removeIfUnused(dir string) {
	entries, _ := os.ReadDir(dir)
	if len(entries) == 1 && strings.HasPrefix(entries[0].Name(), ".lock") {
		_ = os.Remove(filepath.Join(dir, entries[0].Name()))
	}
	if os.Remove(dir) == nil {
		_ = os.Remove(filepath.Dir(dir))
	}
}
