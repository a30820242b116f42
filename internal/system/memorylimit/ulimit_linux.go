package memorylimit

import (
	"fmt"
	"math"
	"os"
	"syscall"
)

// headroom is for what grows with a run besides its arrays: the heap is reserved
// in arenas of 64 MiB, and with cgo every thread has a stack of 8 MiB.
const headroom = 128 << 20

// ulimits returns the limits on mappings. They count more than the memory in use:
// under ulimit -v, the ranges that Go reserves at its start alone come to over a gigabyte.
func ulimits() []limit {
	addressSpace, data := mappedPages()
	mapped, _ := goMemory()
	resources := []struct {
		name     string
		resource int
		pages    int64
	}{
		{"set by ulimit -v", syscall.RLIMIT_AS, addressSpace},
		{"set by ulimit -d", syscall.RLIMIT_DATA, data},
	}
	var all []limit
	for _, u := range resources {
		var r syscall.Rlimit
		err := syscall.Getrlimit(u.resource, &r)
		if err != nil || r.Cur >= math.MaxInt64 { // unknown, or unlimited
			continue
		}
		overhead := max(0, u.pages*int64(os.Getpagesize())-mapped) + headroom
		all = append(all, limit{name: u.name, bytes: int64(r.Cur), overhead: overhead, countsFree: true})
	}
	return all
}

// mappedPages returns what ulimit -v and ulimit -d count. Without /proc, both are 0.
func mappedPages() (addressSpace, data int64) {
	var other int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &addressSpace, &other, &other, &other, &other, &data)
	return addressSpace, data
}
