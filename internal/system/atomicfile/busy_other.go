//go:build !windows

package atomicfile

// busy is never true here: a file that is open can be replaced or removed.
func busy(error) bool { return false }
