// Command starling runs decentralized, federated and coded learning experiments.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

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
	ctx := interruptible()
	err := newRoot().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "starling:", err)
	if errors.Is(err, experiment.ErrInterrupted) {
		return exitInterrupted
	}
	if _, ok := errors.AsType[failure](err); ok {
		return exitFailed
	}
	return exitRefused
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

// interruptible returns a context that the first interrupt ends. The second ends the process.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		fmt.Fprintln(os.Stderr, "\nstopping; interrupt again to quit at once")
		cancel(experiment.ErrInterrupted)
		<-signals
		os.Exit(exitInterrupted)
	}()
	return ctx
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "starling",
		Short:         "Decentralized learning over libp2p",
		Long:          "Starling trains models across peers that share with their neighbours over libp2p.\nStart with `starling run`.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if path := os.Getenv("STARLING_KERNEL"); path != "" {
				return kernel.Use(kernel.Path(path))
			}
			return nil
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(), checkCommand(), initCommand(), sweepCommand(), reportCommand(), graphCommand(), sharedCommand(),
		evalCommand(), predictCommand(), serveCommand(), dataCommand(), importCommand(), exportCommand(), keygenCommand(), benchCommand(),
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
