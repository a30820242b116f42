// Package porttest finds runs of free ports on 127.0.0.1 for tests.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Ports come in blocks, below the range that systems give to outgoing connections.
const (
	first  = 12_000
	block  = 64
	blocks = 300
)

// Reserve returns the first of count free ports, at most 63. The test holds the block's
// last port, so that no other test, in this process or another, is given the same block.
func Reserve(t testing.TB, count int) int {
	t.Helper()
	for _, b := range rand.Perm(blocks) {
		start := first + b*block
		claim, err := listen(start + block - 1)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if free(start, count) {
			return start
		}
	}
	t.Fatal("no free ports")
	return 0
}

func listen(port int) (net.Listener, error) { return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)) }

// free reports whether count ports from start on can be listened on.
func free(start, count int) bool {
	for port := start; port < start+count; port++ {
		probe, err := listen(port)
		if err != nil {
			return false
		}
		if err := probe.Close(); err != nil {
			return false
		}
	}
	return true
}
