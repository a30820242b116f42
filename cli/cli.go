// Package cli holds the commands of starling. A program that has a sharing strategy or a learner
// of its own gets all of them by calling [Main].
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/sharing"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitRefused     = 2
	exitInterrupted = 130
)

// Options is what a program adds to the commands that plan or run: run, check and sweep.
type Options struct {
	// Strategies adds sharing strategies, by the name in lower case that sharing.strategy selects them with.
	Strategies map[string]sharing.Factory
	// Definitions adds sharing strategies that also state their keys, sizes and needs, or that wrap a built-in one.
	Definitions []sharing.Definition
	// Learners adds models, by the name in lower case that model.name selects them with.
	// The commands that read a model file, which are eval, predict and serve, cannot run them.
	Learners map[string]node.Factory
}

// forRun returns the options that a run starts from.
func (o Options) forRun() experiment.Options {
	return experiment.Options{Strategies: o.Strategies, Definitions: o.Definitions, Learners: o.Learners}
}

// Main runs the command that os.Args names, and exits with its status. It takes over the process:
// it handles the signals that ask for a stop, and tunes the garbage collector unless GOGC is set.
// A program that must go on afterwards uses package experiment.
func Main(o Options) { os.Exit(execute(o)) }

// execute runs the command, and returns its exit status.
func execute(o Options) int {
	if os.Getenv("GOGC") == "" {
		// The heap is mostly vectors, which cost nothing to scan. The default would double the peak for no gain.
		debug.SetGCPercent(25)
	}
	stop := newStopper()
	stdout := &stream{file: os.Stdout, stopping: stop.ctx.Done()}
	stderr := &stream{file: os.Stderr, stopping: stop.ctx.Done(), closed: stop.lostReader}
	stop.listen(stderr)

	parent := &attachment{stdout: stdout}
	root := newRoot(o, stop, parent)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := stop.supervise(root.ExecuteContext, stderr)
	if parent.isActive() {
		parent.end(err)
	} else if err != nil {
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

// failed marks an error as a failure, unless it is a refusal.
func failed(err error) error {
	if err == nil || errors.Is(err, experiment.ErrRefused) {
		return err
	}
	return failure{err}
}

func newRoot(o Options, stop *stopper, parent *attachment) *cobra.Command {
	root := &cobra.Command{
		Use:   "starling",
		Short: "Decentralized learning over libp2p",
		Long: "Starling trains models across peers that share with their neighbours over libp2p.\n" +
			"Start with `starling run`.",
		Version:       versionText(),
		SilenceErrors: true,
		SilenceUsage:  true,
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
		runCommand(o, stop, parent), checkCommand(o), initCommand(), sweepCommand(o, stop),
		reportCommand(stop), graphCommand(stop), sharedCommand(),
		evalCommand(o), predictCommand(o), serveCommand(o, stop),
		dataCommand(stop), importCommand(), exportCommand(stop), keygenCommand(stop), benchCommand(), versionCommand(),
	)
	return root
}

// arguments accepts from least to most positional arguments; a negative most means any number.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || (most >= 0 && len(args) > most) {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}
