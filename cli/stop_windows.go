package cli

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// stopSignals names the signals that ask for a stop. Go reports a closed console and a shutdown as SIGTERM.
var stopSignals = map[os.Signal]string{os.Interrupt: "Ctrl-C", syscall.SIGTERM: "Windows"}

// closedPipeErrors are what a write gives when its reader has gone.
var closedPipeErrors = []error{windows.ERROR_BROKEN_PIPE, windows.ERROR_NO_DATA}
