package cli

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/internal/system/version"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this build's version and commit, and the versions of its formats",
		Args:  arguments(0, 0),
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprint(cmd.OutOrStdout(), versionText()) },
	}
}

// versionText says which build this is, and so which machines and files it can work with.
func versionText() string {
	var text strings.Builder
	line := func(name string, value any) { fmt.Fprintf(&text, "%-18s %v\n", name, value) }
	fmt.Fprintln(&text, "starling", version.String())
	line("built with", fmt.Sprintf("%s for %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH))
	line("wire protocol", wire.Version)
	line("run folder format", runlog.Format)
	line("checkpoint format", runlog.CheckpointFormat)
	line("model format", modelfile.Format)
	line("shared.bin format", sharedlog.Format)
	line("sweep.json format", plan.Format)
	return text.String()
}
