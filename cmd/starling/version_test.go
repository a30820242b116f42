package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/version"
)

func TestVersionNamesTheBuildAndItsFormats(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	text := starling(t, dir, "version").expect(0)
	if flag := starling(t, dir, "--version").expect(0); flag != text {
		t.Errorf("the flag prints\n%sand the command\n%s", flag, text)
	}
	words := strings.Join(strings.Fields(text), " ")
	for _, want := range []string{
		"starling " + version.String(),
		fmt.Sprint("wire protocol ", wire.Version),
		fmt.Sprint("run folder format ", runlog.Format),
		fmt.Sprint("checkpoint format ", runlog.CheckpointFormat),
	} {
		if !strings.Contains(words, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}
