package sweep

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog"
)

// outlasts reports whether one duration is longer than another. 0 stands for no limit.
func outlasts(d, other time.Duration) bool { return other != 0 && (d == 0 || d > other) }

// storedDuration returns that of the run in a folder. If its config cannot be read, comparing it says so.
func storedDuration(dir string) time.Duration {
	stored, err := configs.Load(filepath.Join(dir, runlog.ConfigFile))
	if err != nil {
		return 0
	}
	return stored.Duration
}

func unaligned(c *configs.Config) bool { return c.Mode == "gossip" && !c.Sharing.Synchronous }

// endedTooSoon reports whether a run whose duration was shorter than a config's would have gone on with that one.
func endedTooSoon(s *runlog.Summary, c *configs.Config) bool {
	return s.TimeUp && !runlog.HasLasted(s, c.Duration)
}

// length returns what a folder's name needs to tell the run from a shorter one of its cell.
func (r *variant) length() (assignments []string) {
	if r.config.Duration > 0 && r.cell.text("duration") == "" {
		assignments = append(assignments, fmt.Sprint("duration=", r.config.Duration))
	}
	if r.cell.text("rounds") == "" {
		assignments = append(assignments, fmt.Sprint("rounds=", r.config.Rounds))
	}
	return assignments
}
