package limits

import (
	"io"
	"testing"
)

func TestASmallFileCannotUnzipWithoutEnd(t *testing.T) {
	read, err := io.Copy(io.Discard, Expansion(io.LimitReader(zeros{}, 2*smallBytes), 1000))
	if err == nil || read < smallBytes || read > smallBytes+1<<20 {
		t.Errorf("read %d bytes, error %v", read, err)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
