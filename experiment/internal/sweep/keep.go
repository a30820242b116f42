package sweep

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/starling-learn/starling/internal/system/atomicfile"
)

// The files of a run that are not logs, within its folder.
const checkpoints = "nodes/*/checkpoint-*.bin"

var models = []string{"nodes/*/*.safetensors", "*.safetensors"}

// find lists a run's files by a pattern. The run's own path is no part of that, as it may hold any character.
func find(run, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(run), pattern) // the patterns are sound
	return names
}

func hasCheckpoint(run string) bool { return len(find(run, checkpoints)) > 0 }

// keepOnlyLogs removes a run's checkpoints and models. A kill in between leaves the rest to the next call.
func keepOnlyLogs(run string) (err error) {
	for _, pattern := range append([]string{checkpoints}, models...) {
		for _, name := range find(run, pattern) {
			removal := atomicfile.Remove(filepath.Join(run, filepath.FromSlash(name)))
			if !errors.Is(removal, fs.ErrNotExist) {
				err = errors.Join(err, removal)
			}
		}
	}
	return err
}
