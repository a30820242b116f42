package datasets

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/internal/atomicfile"
)

const (
	maxDownload  = 512 << 20
	stallTimeout = time.Minute
)

// DownloadOptions adjusts Download.
type DownloadOptions struct {
	// From is the URL of a folder that mirrors the set's files.
	From string
	// Progress is told how many of a file's bytes have come. The total is −1 if it is not known.
	Progress func(file string, done, total int64)
}

// Download fetches a named set into the cache, and returns its folder. A file enters the
// cache only whole and with the right checksum, and one that is already there is kept.
// The cache is $STARLING_CACHE, or else "starling" in the user's cache folder.
func Download(ctx context.Context, name string, o DownloadOptions) (string, error) {
	entry, err := lookup(name)
	if err != nil {
		return "", err
	}
	return entry.download(ctx, o)
}

func (e Entry) download(ctx context.Context, o DownloadOptions) (string, error) {
	if len(e.files) == 0 {
		return e.Location(), nil
	}
	dir, err := e.cache()
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err == nil {
		defer func() { _ = lock.Close() }()
		atomicfile.Sweep(dir)
	} else if ctx.Err() != nil {
		return "", context.Cause(ctx)
	} // where the file system has no locks, two processes may both download, which is still safe
	for _, f := range e.files {
		path := filepath.Join(dir, f.name)
		if f.intact(path) {
			continue
		}
		url := strings.TrimSuffix(strings.TrimSuffix(cmp.Or(o.From, e.url), "/"+f.name), "/") + "/" + f.name
		if err := f.fetch(ctx, path, url, o.Progress); err != nil {
			return "", fmt.Errorf("downloading %s: %w", url, err)
		}
	}
	return dir, nil
}

func (f download) intact(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	sum := md5.New()
	_, err = io.Copy(sum, file)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == f.md5
}

func (f download) fetch(ctx context.Context, path, url string, progress func(string, int64, int64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing came for %v", stallTimeout)) })
	defer stalled.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "identity") // or Go may unzip a .gz on the way
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which the caller adds
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s; try again, or name a mirror with --from", response.Status)
	}
	var problem error // kept apart from the file's errors, which name the file
	err = atomicfile.WriteDurable(path, func(w io.Writer) error {
		problem = f.copy(w, response, func(done int64) {
			stalled.Reset(stallTimeout)
			if progress != nil {
				progress(f.name, done, response.ContentLength)
			}
		})
		return problem
	})
	return cmp.Or(problem, err)
}

func (f download) copy(w io.Writer, response *http.Response, arrived func(done int64)) error {
	sum, chunk, done, kind := md5.New(), make([]byte, 64<<10), int64(0), ""
	for {
		n, readErr := response.Body.Read(chunk)
		if done == 0 {
			kind = http.DetectContentType(chunk[:n])
		}
		if done += int64(n); done > maxDownload {
			return fmt.Errorf("it is over the limit of %s", humanize.IBytes(maxDownload))
		}
		if _, err := io.MultiWriter(w, sum).Write(chunk[:n]); err != nil {
			return err
		}
		arrived(done)
		if errors.Is(readErr, io.EOF) {
			break
		} else if readErr != nil {
			return fmt.Errorf("it was cut off after %s (%w); try again", humanize.Bytes(uint64(done)), readErr)
		}
	}
	switch got := hex.EncodeToString(sum.Sum(nil)); {
	case got == f.md5:
		return nil
	case strings.HasPrefix(kind, "text/html"):
		return errors.New("the server sent a web page, not the data; a proxy or a login page may be in the way")
	default:
		return fmt.Errorf("its MD5 sum is %s, not %s; try again, or name another mirror with --from", got, f.md5)
	}
}
