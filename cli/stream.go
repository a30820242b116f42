package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// stallLimit is how long a write may take once a stop has been asked for.
const stallLimit = 2 * time.Second

var (
	errUnwritten = errors.New("the result could not be written")
	errStalled   = errors.New("nothing is reading it")
)

// stream is stdout or stderr. It remembers a failed write, and does not let a reader that has
// stalled, such as a pager or a frozen ssh session, hold up a stop.
type stream struct {
	file     *os.File
	stopping <-chan struct{}
	closed   func() // called when the reader of a pipe has gone; may be nil

	mu  sync.Mutex
	err error
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.err, errStalled) {
		return 0, s.err // the earlier write still holds the file
	}
	err := s.write(p)
	if err == nil {
		return len(p), nil
	}
	s.err = fmt.Errorf("%w: %w", errUnwritten, err)
	gone := slices.ContainsFunc(closedPipeErrors, func(target error) bool { return errors.Is(err, target) })
	if gone && s.closed != nil {
		s.closed()
	}
	return 0, s.err
}

// write uses a goroutine that it can leave behind, because inherited files are in blocking mode and take no deadline.
func (s *stream) write(p []byte) error {
	p = bytes.Clone(p) // the goroutine may outlive the caller's right to it
	done := make(chan error, 1)
	go func() {
		_, err := s.file.Write(p)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-s.stopping:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallLimit):
		return fmt.Errorf("write %s: %w", s.file.Name(), errStalled)
	}
}

// failure returns the error of the last write that failed, or nil if none has.
func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
