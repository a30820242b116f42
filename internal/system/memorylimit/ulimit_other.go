//go:build !linux

package memorylimit

// ulimits are read only on Linux, where it is known what they count.
func ulimits() []limit { return nil }
