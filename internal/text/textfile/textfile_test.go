package textfile

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEncodingsAndLineEndings(t *testing.T) {
	for name, saved := range map[string]string{
		"clean":             "aé\n\nb\n",
		"BOM and CRLF":      "\xef\xbb\xbfaé\r\n\r\nb\r\n",
		"CR":                "aé\r\rb\r",
		"Windows-1252":      "a\xe9\n\nb\n",
		"UTF-16LE":          "\xff\xfea\x00\xe9\x00\n\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE, no mark": "\x00a\x00\xe9\x00\n\x00\n\x00b\x00\n",
	} {
		got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(saved))))
		if string(got) != "aé\n\nb\n" || err != nil {
			t.Errorf("%s: read %q, error %v", name, got, err)
		}
	}
}

func TestALateAccentIsRead(t *testing.T) {
	plain := strings.Repeat("a", 1<<17)
	for _, accent := range []string{"é", "\xe9"} {
		got, err := io.ReadAll(NewReader(strings.NewReader(plain + accent)))
		if string(got) != plain+"é" || err != nil {
			t.Errorf("%q: read %q, error %v", accent, strings.TrimLeft(string(got), "a"), err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for content, want := range map[string]string{"123456789": "over the limit of 8 B", "ab\x00c": "not a text file"} {
		path := filepath.Join(t.TempDir(), "f")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path, 8); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", content, err, want)
		}
	}
}
