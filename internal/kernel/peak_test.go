package kernel

import "testing"

func TestSpinRunsWhereThereIsAssembly(t *testing.T) {
	for _, path := range Paths() {
		on(t, path, func() {
			if operations := Spin(); (operations > 0) != (path != Portable) {
				t.Errorf("%s: %d operations", path, operations)
			}
		})
	}
}
