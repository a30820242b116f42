package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/starling-learn/starling/experiment"
)

// repeatWindow is how long after an interrupt another counts as the same one. A terminal signals a whole
// process group, and a launcher in that group passes its copy on, so one Ctrl-C can arrive twice.
const repeatWindow = time.Second

// stopper ends a command on request, in whatever phase it is.
//
// A command begins with nothing to lose, and a stop ends the process at once, so loading and computing
// need not watch a context. It calls beginSaving before it writes a file or takes on work for others.
// From then on a stop only ends the context, and the process waits for the command.
type stopper struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	saving    atomic.Bool
	signalled atomic.Bool
}

func newStopper() *stopper {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &stopper{ctx: ctx, cancel: cancel}
}

// listen turns signals into a stop, for the rest of the process's life.
func (s *stopper) listen(stderr io.Writer) {
	// A write to a closed pipe then returns an error, in place of killing the process.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 8)
	for sig := range stopSignals {
		// nohup asks for a run that outlives its terminal, and Notify would undo that.
		if sig != syscall.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	go func() {
		s.awaitSecondInterrupt(signals, stderr)
		os.Exit(exitInterrupted)
	}()
}

// awaitSecondInterrupt asks for a stop at any signal, and returns when the user will not wait for it.
//
// Only SIGINT and SIGTERM say that. The others come in company through nobody's impatience: a closed
// terminal and its shell both send SIGHUP, and a scheduler follows its SIGUSR1 with SIGTERM.
func (s *stopper) awaitSecondInterrupt(signals <-chan os.Signal, stderr io.Writer) {
	var windowEnds <-chan time.Time
	armed := false
	for {
		select {
		case sig := <-signals:
			s.signalled.Store(true)
			s.cancel(fmt.Errorf("%w by %s", experiment.ErrInterrupted, stopSignals[sig]))
			if sig != os.Interrupt && sig != syscall.SIGTERM {
				continue
			}
			if armed {
				return
			}
			if windowEnds == nil {
				windowEnds = time.After(repeatWindow)
			}
		case <-windowEnds:
			armed = true
			fmt.Fprintln(stderr, "still stopping; interrupt again to quit at once, without saving")
		}
	}
}

// lostReader asks for a stop because stderr is a pipe that nobody reads any more.
func (s *stopper) lostReader() {
	s.cancel(fmt.Errorf("%w by a closed pipe", experiment.ErrInterrupted))
}

// beginSaving makes a stop wait for the command. After an error the process may be on its way
// out already, so the command must return without touching anything.
func (s *stopper) beginSaving() error {
	// This sets the flag and reads the context, and supervise does the reverse, so at least one sees the other.
	s.saving.Store(true)
	return context.Cause(s.ctx)
}

// supervise runs a command and returns its error, or the cause of a stop that need not wait for it.
func (s *stopper) supervise(command func(context.Context) error, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() { done <- command(s.ctx) }()
	select {
	case err := <-done:
		return err
	case <-s.ctx.Done():
	}
	if !s.saving.Load() {
		return context.Cause(s.ctx)
	}
	fmt.Fprintf(stderr, "\n%v; stopping\n", context.Cause(s.ctx))
	return <-done
}
