package datasets

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/starling-learn/starling/datasets/internal/download"
)

const content = "the data itself"

// mirror serves the content, or whatever the fault does, and returns an entry that points at it.
func mirror(t *testing.T, fault *atomic.Pointer[http.HandlerFunc], requests *atomic.Int32) Entry {
	t.Setenv("STARLING_CACHE", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if handler := fault.Load(); handler != nil {
			(*handler)(w, r)
			return
		}
		_, _ = fmt.Fprint(w, content)
	}))
	t.Cleanup(server.Close)
	return entryAt(server.URL)
}

func entryAt(urls ...string) Entry {
	file := download.File{Name: "f.gz", MD5: fmt.Sprintf("%x", md5.Sum([]byte(content)))}
	return Entry{Name: "set", urls: urls, files: []download.File{file}, timing: download.Timing{FirstPause: time.Microsecond}}
}

func TestABadDownloadNeverEntersTheCache(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"cut off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = fmt.Fprint(w, content[:5])
		},
		"a web page": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<!DOCTYPE html><p>Sign in") },
		"MD5 sum":    func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "other data") },
		"404":        http.NotFound,
	} {
		var fault atomic.Pointer[http.HandlerFunc]
		fault.Store(&handler)
		entry := mirror(t, &fault, new(atomic.Int32))
		_, err := entry.download(t.Context(), DownloadOptions{})
		cache, _ := entry.cache()
		left, _ := filepath.Glob(filepath.Join(cache, "f*"))
		if err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("error %v, want %q; the cache holds %v", err, want, left)
		}
		fault.Store(nil)
		var reported int64
		dir, err := entry.download(t.Context(), DownloadOptions{Progress: func(_ string, done, _ int64) { reported = done }})
		got, _ := os.ReadFile(filepath.Join(dir, "f.gz"))
		if err != nil || string(got) != content || reported != int64(len(content)) {
			t.Errorf("the retry after %q gave %q, %v", want, got, err)
		}
	}
}

// File locks are per open file, so goroutines contend for them as processes do.
func TestSimultaneousDownloadsFetchOnce(t *testing.T) {
	var requests atomic.Int32
	entry := mirror(t, new(atomic.Pointer[http.HandlerFunc]), &requests)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if dir, err := entry.download(t.Context(), DownloadOptions{}); err != nil || entry.Location() != dir {
				t.Error(dir, err)
			}
		})
	}
	all.Wait()
	if requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}
