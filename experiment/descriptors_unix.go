//go:build unix

package experiment

import (
	"math"
	"syscall"
)

// descriptorLimit returns how many files may be open, or 0 if that is not known.
// Go has already raised the soft limit as far as it goes.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, math.MaxInt32))
}
