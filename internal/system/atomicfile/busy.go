package atomicfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// busyPatience is how long a reader may keep a file from being replaced or removed.
// It covers reading the largest model from a slow disk, and a virus scanner's look at it.
const busyPatience = 15 * time.Second

// Rename is os.Rename, but waits for readers on Windows, where a file that is open cannot be moved or replaced.
func Rename(from, to string) error {
	return retry(busy, func() error { return os.Rename(from, to) })
}

// Remove removes a file, if it exists. Like Rename, it waits for readers on Windows.
func Remove(path string) error {
	err := retry(busy, func() error { return os.Remove(path) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// retry repeats an action for as long as it fails with a passing error, up to busyPatience.
func retry(passing func(error) bool, action func() error) error {
	attempt := func() (struct{}, error) {
		err := action()
		if !passing(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 5 * time.Millisecond
	pauses.MaxInterval = 200 * time.Millisecond
	// There is no context to obey: a run that is told to stop still has to save.
	_, err := backoff.Retry(context.Background(), attempt,
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(busyPatience))
	return err
}
