// Package memorylimit says beforehand whether memory can be had. Running out cannot be recovered from:
// the kernel kills a process that outgrows its cgroup, and Go ends one that outgrows its ulimit.
//
// Memory that other processes hold is not counted, even if they share the cgroup.
package memorylimit

import (
	"fmt"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/pbnjay/memory"
)

// negligible is the size below which Allow does not look, since looking means reading several files.
const negligible = 1 << 20

// limit is one bound on this process's memory.
type limit struct {
	name  string // completes "over its limit of 2 GB"
	bytes int64
	// slack is how far an estimate may exceed it.
	slack int64
	// overhead is what it counts besides the memory that Go has mapped.
	overhead int64
	// countsFree is set if it also counts what Go has freed, but keeps mapped.
	countsFree bool
}

// Check returns an error if the process cannot grow to a total of so many bytes.
// The error names the limit, and completes a sentence such as "the run needs".
func Check(total int64) error {
	for _, l := range limits() {
		if err := l.check(total); err != nil {
			return err
		}
	}
	return nil
}

// Allow returns an error if the process cannot allocate so many bytes on top of what it holds.
// The error completes a sentence, like that of Check.
func Allow(more int64) error {
	if more < negligible || allow(more) == nil {
		return nil
	}
	debug.FreeOSMemory() // some of what it holds may be garbage
	return allow(more)
}

func allow(more int64) error {
	mapped, released := goMemory()
	for _, l := range limits() {
		held := mapped - released
		if l.countsFree {
			held = mapped // the free ranges may each be too short for a large array
		}
		if err := l.check(held + more); err != nil {
			return err
		}
	}
	return nil
}

func (l limit) check(total int64) error {
	if total+l.overhead <= l.bytes+l.slack {
		return nil
	}
	besides := ""
	if l.overhead > 0 {
		besides = fmt.Sprintf(", of which the program itself takes %s", text(l.overhead))
	}
	return fmt.Errorf("about %s of memory, over its limit of %s (%s%s)", text(total), text(l.bytes), l.name, besides)
}

func text(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

// limits returns those that are known. One that cannot be read is no reason to refuse a run.
func limits() []limit {
	all := ulimits()
	// This is the lowest limit of the cgroup and those above it, in version 1 or 2.
	if bytes, err := memlimit.FromCgroup(); err == nil {
		all = append(all, limit{name: "set by the cgroup of its container, job or service", bytes: int64(bytes)})
	}
	if bytes := int64(memory.TotalMemory()); bytes > 0 {
		// A machine can swap, so only what is clearly too much is refused.
		all = append(all, limit{name: "all that the machine has", bytes: bytes, slack: bytes / 4})
	}
	return all
}

// goMemory returns what the runtime has mapped, and how much of that it has given back to the system.
func goMemory() (mapped, released int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
}
