//go:build unix

package cli

import (
	"os"
	"syscall"
)

// stopSignals names the signals that ask for a stop. SIGUSR1 is the one that launchers pass on without a SIGKILL behind it.
var stopSignals = map[os.Signal]string{
	syscall.SIGINT: "SIGINT", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "SIGHUP", syscall.SIGUSR1: "SIGUSR1",
}

// closedPipeErrors are what a write gives when its reader has gone.
var closedPipeErrors = []error{syscall.EPIPE}
