// Command starling runs decentralized, federated and coded learning experiments.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/kernel"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitRefused     = 2
	exitInterrupted = 130
)

func main() { os.Exit(execute()) }

func execute() int {
	if os.Getenv("GOGC") == "" {
		// The heap is mostly vectors, which cost nothing to scan. The default would double the peak for no gain.
		debug.SetGCPercent(25)
	}
	stop := newStopper()
	stdout := &stream{file: os.Stdout, stopping: stop.ctx.Done()}
	stderr := &stream{file: os.Stderr, stopping: stop.ctx.Done(), closed: stop.lostReader}
	stop.listen(stderr)

	root := newRoot(stop)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := stop.supervise(root.ExecuteContext, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "starling:", err)
	}
	// The stream keeps its error, so no command can lose its result unnoticed.
	unwritten := stdout.failure()
	if unwritten != nil && !errors.Is(err, errUnwritten) {
		fmt.Fprintln(stderr, "starling:", unwritten)
	}
	return exitStatus(err, unwritten, stop.signalled.Load())
}

// exitStatus judges a command by its error, by that of writing its result, and by whether a signal asked it to stop.
func exitStatus(err, unwritten error, signalled bool) int {
	interrupted := errors.Is(err, experiment.ErrInterrupted)
	_, working := errors.AsType[failure](err)
	switch {
	case interrupted && signalled:
		// Ctrl-C also ends the reader of a pipe, and that does not make the stop a failure.
		return exitInterrupted
	case unwritten != nil:
		return exitFailed
	case interrupted:
		return exitInterrupted
	case working:
		return exitFailed
	case err != nil:
		return exitRefused
	}
	return 0
}

// failure marks an error that came while working. Any other is bad usage or input.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func failed(err error) error {
	if err == nil || errors.Is(err, experiment.ErrRefused) {
		return err
	}
	return failure{err}
}

func newRoot(stop *stopper) *cobra.Command {
	root := &cobra.Command{
		Use:           "starling",
		Short:         "Decentralized learning over libp2p",
		Long:          "Starling trains models across peers that share with their neighbours over libp2p.\nStart with `starling run`.",
		Version:       versionText(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if path := os.Getenv("STARLING_KERNEL"); path != "" {
				return kernel.Use(kernel.Path(path))
			}
			return nil
		},
	}
	root.SetVersionTemplate("{{.Version}}")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(stop), checkCommand(), initCommand(), sweepCommand(stop), reportCommand(stop), graphCommand(stop),
		sharedCommand(), evalCommand(), predictCommand(), serveCommand(stop), dataCommand(stop), importCommand(),
		exportCommand(stop), keygenCommand(stop), benchCommand(), versionCommand(),
	)
	return root
}

// arguments accepts from least to most positional arguments; a negative most means any number.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
