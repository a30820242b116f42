package download

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/dustin/go-humanize"
)

const (
	maxDownload = 512 << 20
	// A download gives up after maxFruitless tries in a row that got no further than before, or after maxTries in all.
	maxFruitless = 5
	maxTries     = 1000
	// maxPause bounds how long a server may ask us to stay away.
	maxPause = time.Minute
)

var errWebPage = errors.New("the server sent a web page, not the data; a proxy or a login page may be in the way")

// fetch is the download of one file into a part file, which may hold its beginning already.
// The part may come from any address or any earlier command, because the checksum judges the whole.
type fetch struct {
	File
	Timing
	part     *os.File
	progress func(file string, done, total int64)
	furthest int64 // the most that the part has held
}

// run tries the addresses in turn until the part is whole and right, and returns which of them finished it.
func (f *fetch) run(ctx context.Context, urls []string) (int, error) {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval:     cmp.Or(f.FirstPause, time.Second),
		Multiplier:          2,
		RandomizationFactor: 0.25,
		MaxInterval:         maxPause,
	}
	failures := make([]error, len(urls)) // the latest of each
	fruitless := 0
	f.furthest = f.size()
	tryAll := func() (int, error) {
		before := f.furthest
		var again error
		for i, url := range urls {
			if isPermanent(failures[i]) {
				continue
			}
			failures[i] = f.try(ctx, url)
			if failures[i] == nil {
				return i, nil
			}
			if !isPermanent(failures[i]) {
				again = errors.Join(again, failures[i])
			}
		}
		fruitless++
		if f.furthest > before {
			fruitless = 0
			pauses.Reset()
		}
		if again == nil || fruitless == maxFruitless {
			return 0, backoff.Permanent(errors.New("no address is left"))
		}
		return 0, again
	}
	winner, err := backoff.Retry(ctx, tryAll,
		backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0))
	switch {
	case err == nil:
		return winner, nil
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	for i, url := range urls {
		failures[i] = fmt.Errorf("downloading %s: %w", url, failures[i])
	}
	return 0, fmt.Errorf("%w; try again, or name a mirror with --from", errors.Join(failures...))
}

func isPermanent(err error) bool {
	_, permanent := errors.AsType[*backoff.PermanentError](err)
	return permanent
}

// size returns how much the part holds. If that cannot be told, starting from 0 is still right.
func (f *fetch) size() int64 {
	info, err := f.part.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// try asks one address for the rest of the file. Its error is permanent if asking there again cannot help.
func (f *fetch) try(ctx context.Context, url string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := cmp.Or(f.Stall, time.Minute)
	stalled := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing came for %v", patience)) })
	defer stalled.Stop()

	have := f.size()
	response, err := request(ctx, url, have)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	start := int64(0) // a server that knows no ranges sends the whole file
	goesOn := strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprint("bytes ", have, "-"))
	switch code := response.StatusCode; {
	case code == http.StatusOK:
	case code == http.StatusPartialContent && goesOn:
		start = have
	case code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable:
		return f.discard(fmt.Errorf("the server could not go on from byte %d", have))
	default:
		return statusError(response)
	}
	total := int64(-1)
	if response.ContentLength >= 0 {
		total = start + response.ContentLength
	}
	err = f.save(response.Body, start, func(done int64) {
		stalled.Reset(patience)
		if f.progress != nil {
			f.progress(f.Name, done, total)
		}
	})
	if err != nil {
		return err
	}
	sentWhole := start == 0 && total >= 0
	return f.verify(sentWhole)
}

// save writes a body into the part, from a position on. What lies beyond stays until the body has
// ended, so a server that starts from 0 and is cut off early costs nothing of what others have sent.
func (f *fetch) save(body io.Reader, at int64, arrived func(done int64)) error {
	chunk := make([]byte, 64<<10)
	reader := bufio.NewReader(body)
	_, err := reader.Peek(1)
	head, _ := reader.Peek(reader.Buffered())
	if at == 0 && strings.HasPrefix(http.DetectContentType(head), "text/html") {
		return backoff.Permanent(errWebPage)
	}
	for err == nil {
		var n int
		n, err = reader.Read(chunk)
		if at+int64(n) > maxDownload {
			tooLarge := fmt.Errorf("it is over the limit of %s", humanize.IBytes(maxDownload))
			return backoff.Permanent(f.discard(tooLarge))
		}
		if _, err := f.part.WriteAt(chunk[:n], at); err != nil {
			return backoff.Permanent(err)
		}
		at += int64(n)
		f.furthest = max(f.furthest, at)
		arrived(at)
	}
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("it was cut off after %s (%w)", humanize.Bytes(uint64(at)), err)
	}
	return backoff.Permanent(f.part.Truncate(at)) // Permanent(nil) is nil
}

// verify discards a part that has the wrong sum.
// The address is to blame only if it sent the whole, of a stated length.
func (f *fetch) verify(whole bool) error {
	got, err := md5Of(io.NewSectionReader(f.part, 0, maxDownload))
	if err != nil {
		return backoff.Permanent(err)
	}
	if got == f.MD5 {
		return nil
	}
	err = f.discard(fmt.Errorf("its MD5 sum is %s, not %s", got, f.MD5))
	if whole {
		return backoff.Permanent(err)
	}
	return err
}

// discard empties the part, and returns the reason.
func (f *fetch) discard(reason error) error { return errors.Join(reason, f.part.Truncate(0)) }
