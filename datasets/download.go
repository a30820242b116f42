package datasets

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/internal/store/atomicfile"
)

// DownloadOptions adjusts Download.
type DownloadOptions struct {
	// From is the URL of a folder that mirrors the set's files. If it is given, no other address is tried.
	From string
	// Progress is told how many of a file's bytes have come. The total is −1 if it is not known.
	Progress func(file string, done, total int64)
}

// Download fetches a named set into the cache, and returns its folder. A file enters the
// cache only whole and with the right checksum, and one that is already there is kept.
// A download that fails is retried, and goes on from where it was cut off, in a later call too.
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
	locked, _ := lock.TryLockContext(ctx, 100*time.Millisecond) // some file systems have no locks
	if locked {
		defer func() { _ = lock.Close() }()
		atomicfile.Sweep(dir)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	folders := slices.Clone(e.urls)
	if o.From != "" {
		folders = []string{o.From}
	}
	for _, d := range e.files {
		path := filepath.Join(dir, d.name)
		if d.intact(path) {
			continue
		}
		f := &fetch{download: d, timing: e.timing, progress: o.Progress}
		winner, err := f.into(ctx, path, d.urls(folders), locked)
		if err != nil {
			return "", err
		}
		folders[0], folders[winner] = folders[winner], folders[0] // the next file need not wait for a dead address
	}
	return dir, nil
}

// urls returns the file's address in each folder. A folder may have been given with the file's name at its end.
func (d download) urls(folders []string) []string {
	var urls []string
	for _, folder := range folders {
		urls = append(urls, strings.TrimSuffix(strings.TrimSuffix(folder, "/"+d.name), "/")+"/"+d.name)
	}
	return urls
}

// into runs the fetch, and moves the part to path once it is right. It returns which address finished it.
//
// Without the lock another process may be downloading too, and could write into
// a shared part after it has been checked. So then the part is our own, and is not kept.
func (f *fetch) into(ctx context.Context, path string, urls []string, locked bool) (winner int, err error) {
	part := filepath.Join(filepath.Dir(path), "."+f.name+".part")
	if !locked {
		part += "-" + rand.Text()[:8]
	}
	whole := f.intact(part) // the last command may have been stopped just before the move
	f.part, err = os.OpenFile(part, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return 0, err
	}
	if !whole {
		winner, err = f.run(ctx, urls)
	}
	keep := locked && f.size() > 0
	err = errors.Join(err, f.part.Sync(), f.part.Close())
	if err == nil {
		return winner, atomicfile.Rename(part, path)
	}
	if !keep {
		_ = atomicfile.Remove(part)
	}
	return 0, err
}

func (d download) intact(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	sum, err := md5Of(file)
	return err == nil && sum == d.md5
}

func md5Of(r io.Reader) (string, error) {
	sum := md5.New()
	_, err := io.Copy(sum, r)
	return hex.EncodeToString(sum.Sum(nil)), err
}
