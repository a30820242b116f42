package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyABusyFileIsWaitedForAndNotForEver(t *testing.T) {
	inUse := errors.New("in use")
	for name, c := range map[string]struct {
		failure     error
		lasts       time.Duration
		want        error
		least, most time.Duration // of waiting, on the fake clock
	}{
		"a reader that ends":  {inUse, 3 * time.Second, nil, 3 * time.Second, 4 * time.Second},
		"a reader that stays": {inUse, time.Hour, inUse, busyPatience - time.Second, busyPatience},
		"another error":       {fs.ErrInvalid, time.Hour, fs.ErrInvalid, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			err := retry(func(err error) bool { return errors.Is(err, inUse) }, func() error {
				if time.Since(start) < c.lasts {
					return c.failure
				}
				return nil
			})
			waited := time.Since(start)
			if !errors.Is(err, c.want) || waited < c.least || waited > c.most {
				t.Errorf("%s: error %v after %v", name, err, waited)
			}
		})
	}
}

// Only on Windows is the reader in the way. The fake clock moves once the writer has failed and pauses.
func TestAFileIsReplacedAndRemovedInSpiteOfAReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f")
		openForASecond := func() {
			f, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(time.Second, func() { _ = f.Close() })
			t.Cleanup(func() { _ = f.Close() })
		}
		if err := WriteBytes(path, []byte("old")); err != nil {
			t.Fatal(err)
		}
		openForASecond()
		err := WriteBytes(path, []byte("new"))
		content, _ := os.ReadFile(path)
		if err != nil || string(content) != "new" {
			t.Errorf("error %v, content %q", err, content)
		}

		openForASecond()
		err = Remove(path)
		_, after := os.Stat(path)
		if err != nil || !errors.Is(after, fs.ErrNotExist) {
			t.Errorf("error %v, and then %v", err, after)
		}
		if err := Remove(path); err != nil {
			t.Errorf("removing a file that is absent: %v", err)
		}
	})
}
