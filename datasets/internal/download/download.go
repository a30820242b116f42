// Package download fetches files of known checksums into a folder, over connections that may fail.
//
// A file is written to a hidden part beside it, and gets its name only once its checksum is right. So whatever
// has a file's name is whole, and a part that a failure leaves behind can be continued from any address.
package download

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

	"github.com/starling-learn/starling/internal/system/atomicfile"
)

// File is a file to fetch, with its checksum in hexadecimal.
type File struct{ Name, MD5 string }

// Timing is how patient a download is. The zero value stands for the defaults.
type Timing struct {
	FirstPause time.Duration // between tries; it doubles while they are fruitless
	Stall      time.Duration // the silence that ends a try
}

// Job is the download of one data set.
type Job struct {
	Files []File
	// Mirrors are the URLs of folders that hold the files, in the order in which they are tried.
	Mirrors []string
	Timing  Timing
	// Progress, if it is set, is told how many of a file's bytes have come. The total is −1 if it is not known.
	Progress func(file string, done, total int64)
}

// Into fetches the files that a folder lacks. Processes take turns, so the later ones find nothing left to do.
func (j Job) Into(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	locked, _ := lock.TryLockContext(ctx, 100*time.Millisecond) // some file systems have no locks
	if locked {
		defer func() { _ = lock.Close() }()
		atomicfile.Sweep(dir)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	mirrors := slices.Clone(j.Mirrors)
	for _, file := range j.Files {
		path := filepath.Join(dir, file.Name)
		if file.isAt(path) {
			continue
		}
		f := &fetch{File: file, Timing: j.Timing, progress: j.Progress}
		winner, err := f.into(ctx, path, file.urls(mirrors), locked)
		if err != nil {
			return err
		}
		mirrors[0], mirrors[winner] = mirrors[winner], mirrors[0] // the next file need not wait for a dead address
	}
	return nil
}

// urls returns the file's address at each mirror. A mirror may have been given with the file's name at its end.
func (f File) urls(mirrors []string) []string {
	var urls []string
	for _, mirror := range mirrors {
		folder := strings.TrimSuffix(mirror, "/"+f.Name)
		urls = append(urls, strings.TrimSuffix(folder, "/")+"/"+f.Name)
	}
	return urls
}

// into runs the fetch, and moves the part to path once it is right. It returns which address finished it.
//
// Without the lock another process may be downloading too, and could write into
// a shared part after it has been checked. So then the part is our own, and is not kept.
func (f *fetch) into(ctx context.Context, path string, urls []string, locked bool) (winner int, err error) {
	part := filepath.Join(filepath.Dir(path), "."+f.Name+".part")
	if !locked {
		part += "-" + rand.Text()[:8]
	}
	whole := f.isAt(part) // the last command may have been stopped just before the move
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

// isAt reports whether a path holds the file, whole and right.
func (f File) isAt(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	sum, err := md5Of(file)
	return err == nil && sum == f.MD5
}

func md5Of(r io.Reader) (string, error) {
	sum := md5.New()
	_, err := io.Copy(sum, r)
	return hex.EncodeToString(sum.Sum(nil)), err
}
