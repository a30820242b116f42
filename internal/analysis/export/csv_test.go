package export

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTextIsGuardedAgainstSpreadsheets(t *testing.T) {
	for value, want := range map[any]string{
		"=1+1": "'=1+1", "+1": "'+1", "-x": "'-x", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", "a=b": "a=b", "": "",
		-1.5: "-1.5", -3: "-3", (*float64)(nil): "",
	} {
		if got := cell(value); got != want {
			t.Errorf("%#v became %q, want %q", value, got, want)
		}
	}
}

func TestARunInProgressAndADamagedOne(t *testing.T) {
	run := t.TempDir()
	out := filepath.Join(t.TempDir(), "out")
	write := func(name, content string) {
		if err := os.MkdirAll(filepath.Join(run, "nodes/0"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(run, "nodes/0", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	o := Options{Run: run, Out: out, Format: "csv"}
	write("metrics.jsonl", `{"round":1,"seconds":0.5,"bytes_sent":7}`+"\n"+`{"round":2,"sec`)
	write("events.jsonl", "damaged\n")
	_, err := Write(t.Context(), o)
	if left, _ := os.ReadDir(out); err == nil || !strings.Contains(err.Error(), "events.jsonl:1") || len(left) > 0 {
		t.Fatalf("error %v, and left %v", err, left)
	}
	write("events.jsonl", `{"event":"lost","detail":"=A1, \"b\""}`+"\n")
	if files, err := Write(t.Context(), o); err != nil || len(files) != 2 {
		t.Fatal(files, err)
	}
	for name, want := range map[string]string{"metrics.csv": "waited\n0,1,0.5,7,0,,,,,,,,,,,,,,\n", "events.csv": `,lost,,"'=A1, ""b"""` + "\n"} {
		if got, _ := os.ReadFile(filepath.Join(out, name)); !strings.HasSuffix(string(got), want) {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}
