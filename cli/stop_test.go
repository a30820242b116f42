//go:build unix

package cli

import (
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALaterInterruptQuitsAtOnce(t *testing.T) {
	const pause = syscall.Signal(0)
	const interrupt, term, hangup, user = syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1
	for name, c := range map[string]struct {
		signals []syscall.Signal
		quits   bool
	}{
		"a terminal and a launcher":     {[]syscall.Signal{interrupt, interrupt, pause}, false},
		"a terminal and its shell":      {[]syscall.Signal{hangup, pause, hangup}, false},
		"a warning, and the time limit": {[]syscall.Signal{user, pause, term}, false},
		"Ctrl-C, and a dropped session": {[]syscall.Signal{interrupt, pause, hangup}, false},
		"Ctrl-C again":                  {[]syscall.Signal{interrupt, interrupt, pause, interrupt}, true},
		"kill again":                    {[]syscall.Signal{term, pause, term}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			stop := newStopper()
			signals := make(chan os.Signal, 8)
			quit := false
			go func() {
				stop.awaitSecondInterrupt(signals, io.Discard)
				quit = true
			}()
			send := func(all ...syscall.Signal) {
				for _, sig := range all {
					if sig == pause {
						time.Sleep(2 * repeatWindow) // on the bubble's clock
					} else {
						signals <- sig
					}
					synctest.Wait()
				}
			}
			send(c.signals...)
			if quit != c.quits || stop.ctx.Err() == nil {
				t.Errorf("%s: quit is %v, and the context's error %v", name, quit, stop.ctx.Err())
			}
			send(interrupt, pause, interrupt) // ends the goroutine
		})
	}
}
