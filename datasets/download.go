package datasets

import (
	"context"

	"github.com/starling-learn/starling/datasets/internal/download"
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
	if err != nil {
		return "", err
	}
	job := download.Job{Files: e.files, Mirrors: e.urls, Timing: e.timing, Progress: o.Progress}
	if o.From != "" {
		job.Mirrors = []string{o.From}
	}
	if err := job.Into(ctx, dir); err != nil {
		return "", err
	}
	return dir, nil
}
