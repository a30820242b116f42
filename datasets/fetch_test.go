package datasets

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starling-learn/starling/datasets/internal/download"
)

// script is a server that gives each request the next of its answers, and then repeats the last.
type script struct {
	*httptest.Server
	mu     sync.Mutex
	ranges []string // one for each request
}

func newScript(t *testing.T, answers ...http.HandlerFunc) *script {
	s := new(script)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		answer := answers[min(len(s.ranges), len(answers)-1)]
		s.ranges = append(s.ranges, strings.TrimPrefix(r.Header.Get("Range"), "bytes="))
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *script) expectRanges(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.ranges, want) {
		t.Errorf("the requests were for %q, want %q", s.ranges, want)
	}
}

func serving(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

func failing(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// cutAfter announces all that was asked for, and sends only so many bytes.
func cutAfter(bytes int, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		answer(whole, r)
		w.Header().Set("Content-Range", whole.Header().Get("Content-Range"))
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(bytes))
	}
}

func withoutRanges(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) }
}

// silentAfter is cutAfter, but keeps the connection open.
func silentAfter(bytes int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cutAfter(bytes, serving(content))(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}

func expectDownloaded(t *testing.T, entry Entry) {
	t.Helper()
	dir, err := entry.download(t.Context(), DownloadOptions{})
	got, _ := os.ReadFile(filepath.Join(dir, "f.gz"))
	parts, _ := filepath.Glob(filepath.Join(dir, "*.part*"))
	if err != nil || string(got) != content || len(parts) > 0 {
		t.Errorf("error %v, content %q, parts left %v", err, got, parts)
	}
}

func TestADownloadIsRetriedAndResumed(t *testing.T) {
	type answers = []http.HandlerFunc
	good := serving(content)
	for name, c := range map[string]struct {
		answers []http.HandlerFunc
		ranges  []string
	}{
		"busy":         {answers{failing(503), failing(429), good}, []string{"", "", ""}},
		"cut":          {answers{cutAfter(5, good), failing(502), good}, []string{"", "5-", "5-"}},
		"always cut":   {answers{cutAfter(2, good)}, []string{"", "2-", "4-", "6-", "8-", "10-", "12-", "14-"}},
		"no ranges":    {answers{cutAfter(5, good), withoutRanges(content)}, []string{"", "5-"}},
		"cut earlier":  {answers{cutAfter(5, good), cutAfter(2, withoutRanges(content)), good}, []string{"", "5-", "5-"}},
		"wrong start":  {answers{cutAfter(5, serving("other data")), good}, []string{"", "5-", ""}},
		"long start":   {answers{cutAfter(20, serving(content+content)), good}, []string{"", "20-", ""}},
		"wrong range":  {answers{cutAfter(5, good), failing(206), good}, []string{"", "5-", ""}},
		"long, no 416": {answers{cutAfter(20, serving(content+content)), withoutRanges(content)}, []string{"", "20-"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("STARLING_CACHE", t.TempDir())
			s := newScript(t, c.answers...)
			expectDownloaded(t, entryAt(s.URL))
			s.expectRanges(t, c.ranges...)
		})
	}
}

func TestTheNextCommandGoesOnFromAnInterruptedDownload(t *testing.T) {
	t.Setenv("STARLING_CACHE", t.TempDir())
	s := newScript(t, silentAfter(5), withoutRanges("<html>Sign in"), serving(content))
	entry := entryAt(s.URL)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := entry.download(ctx, DownloadOptions{Progress: func(_ string, done, _ int64) {
		if done == 5 {
			interrupt()
		}
	}})
	if !errors.Is(err, context.Canceled) || entry.Location() != "" {
		t.Fatalf("error %v, and the set is at %q", err, entry.Location())
	}
	// A login page in between does not replace what has come.
	if _, err := entry.download(t.Context(), DownloadOptions{}); err == nil {
		t.Fatal("a web page was accepted")
	}
	expectDownloaded(t, entry)
	s.expectRanges(t, "", "5-", "5-")
}

func TestASilentServerIsGivenUp(t *testing.T) {
	t.Setenv("STARLING_CACHE", t.TempDir())
	entry := entryAt(newScript(t, silentAfter(0)).URL)
	entry.timing.Stall = time.Millisecond
	_, err := entry.download(t.Context(), DownloadOptions{})
	if err == nil || !strings.Contains(err.Error(), "nothing came for 1ms") {
		t.Errorf("error %v", err)
	}
}

func TestTheSecondAddressTakesOver(t *testing.T) {
	t.Setenv("STARLING_CACHE", t.TempDir())
	first, second := newScript(t, cutAfter(5, serving(content))), newScript(t, serving(content))
	entry := entryAt(first.URL, second.URL)
	entry.files = append(entry.files, download.File{Name: "g.gz", MD5: entry.files[0].MD5})
	expectDownloaded(t, entry)
	first.expectRanges(t, "")
	second.expectRanges(t, "5-", "")
}

func TestADownloadGivesUpAndNamesEveryAddress(t *testing.T) {
	t.Setenv("STARLING_CACHE", t.TempDir())
	gone, busy := newScript(t, failing(404)), newScript(t, failing(503))
	entry := entryAt(gone.URL, busy.URL)
	_, err := entry.download(t.Context(), DownloadOptions{})
	for _, want := range []string{gone.URL + "/f.gz: the server answered 404", busy.URL + "/f.gz: the server answered 503"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
	// A mirror is the only address that is tried.
	if _, err := entry.download(t.Context(), DownloadOptions{From: "a/folder"}); err == nil {
		t.Error("a folder was taken for a mirror")
	}
	gone.expectRanges(t, "")
	busy.expectRanges(t, "", "", "", "", "") // five tries that get no further
}
