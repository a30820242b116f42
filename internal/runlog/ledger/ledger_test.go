package ledger_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog/ledger"
)

func sample(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/format1.secret")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func stored(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), ledger.File)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFormat1GoesOnAfterATornLine(t *testing.T) {
	path := stored(t, sample(t)+"4 0a0")
	l, err := ledger.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	first, _ := l.Lookup(0)
	if string(l.Secret) != "a sample, which protects nothing" || l.Noise != 1.699 || l.Turns != 200 ||
		l.Samples != "0123456789abcdef" || l.Len() != 2 || l.End() != 4 || first[15] != 15 {
		t.Errorf("read %+v", l)
	}
	if err := l.Commit(); err != nil {
		t.Fatal(err)
	}
	if err := l.Record(4, ledger.Digest{0xab}); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); string(text) != sample(t)+"4 ab"+strings.Repeat("0", 30)+"\n" {
		t.Errorf("the file is now %q", text)
	}
}

func TestADamagedLedgerIsRefused(t *testing.T) {
	for text, says := range map[string]string{
		"":                   ":1: ",
		sample(t) + "4 ab\n": ":4: ",
		strings.Replace(sample(t), "\n3 ", "\n0 ", 1):             ":3: ",
		strings.Replace(sample(t), "\n3 ", "\n-3 ", 1):            ":3: ",
		strings.Replace(sample(t), "1.699", "0", 1):               ":1: ",
		strings.Replace(sample(t), `"YSBz`, `"`, 1):               ":1: ",
		strings.Replace(sample(t), `"format":1`, `"format":2`, 1): "the format 2",
	} {
		if _, err := ledger.Read(stored(t, text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", text, err, says)
		}
	}
}
