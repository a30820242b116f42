//go:build linux && system && !race

package main

import (
	"os"
	"path/filepath"
	"testing"
)

// The cgroups are made of plain files. A mount namespace shows them to one process in place of its own.
func TestSystemARunOverItsCgroupIsRefused(t *testing.T) {
	for version, files := range map[string]map[string]string{
		"cgroup cgroup rw,memory": {
			"membership":                     "4:memory:/job/step\n",
			"job/step/memory.limit_in_bytes": "9223372036854771712\n",
			"job/step/memory.stat":           "hierarchical_memory_limit 1000000000\n",
		},
		"cgroup2 cgroup2 rw": {
			"membership":          "0::/job/step\n",
			"job/step/memory.max": "max\n",
			"job/memory.max":      "1000000000\n",
		},
	} {
		dir := t.TempDir()
		if err := os.MkdirAll(filepath.Join(dir, "job/step"), 0o777); err != nil {
			t.Fatal(err)
		}
		writeFile(t, dir, "mounts", "30 20 0:30 / "+dir+" rw - "+version+"\n")
		for name, content := range files {
			writeFile(t, dir, name, content)
		}
		const script = `mount --bind membership /proc/$$/cgroup && mount --bind mounts /proc/$$/mountinfo && exec "$@"`
		wrapper := []string{"unshare", "--mount", "sh", "-c", script, "sh"}
		launch(t, dir, wrapper, append([]string{"check"}, tooLarge...)...).expect(2, "limit of 1.0 GB (set by the cgroup")
		launch(t, dir, wrapper, "check").expect(0)
	}
}
