//go:build linux && system

package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

// The global model of round 1 is the mean of two clients' models, so neither can have it but from the coordinator.
// It is the last that passes through the relay to them, and fits into one of the relay's buffers.
func TestSystemARelaysMemoryHoldsNoModel(t *testing.T) {
	t.Parallel()
	// The latency keeps the client from ending before it is stopped.
	c := newConsortium(t, "mode = 'fedavg'\nrounds = 2\nmodel.name = 'linear'\nnetwork.latency = '2s'\n")
	c.add("west", 0, c.behindNAT())
	client := c.add("north", 1, c.behindNAT())
	c.add("south", 1, c.behindNAT())
	relay := c.add("hub", 0, c.public())
	for _, m := range c.sites {
		m.env = []string{"GOGC=off"} // what was once in memory then stays there
	}
	c.alone("rounds=1")
	model := piecesOf(t, filepath.Join(runlog.NodeDir(filepath.Join(c.dir, "alone"), runlog.Coordinator), "model.safetensors"))

	c.startAll()
	client.awaitRound(0, 2)
	client.signal(syscall.SIGSTOP)
	relay.signal(syscall.SIGSTOP)
	if found := model.countIn(t, relay.Process.Pid); found > 0 {
		t.Errorf("the relay holds %d bytes of the model", found)
	}
	if found := model.countIn(t, client.Process.Pid); found < len(model)/2 {
		t.Errorf("the search finds only %d of the model's %d bytes even where it has arrived", found, len(model))
	}
}

const pieceSize = 16

// pieces has the bytes from every offset of a model on. So a search that steps by whole pieces finds any run of two.
type pieces map[[pieceSize]byte]bool

func piecesOf(t *testing.T, safetensors string) pieces {
	file, err := os.ReadFile(safetensors)
	if err != nil {
		t.Fatal(err)
	}
	all := pieces{}
	for values := file[8+binary.LittleEndian.Uint64(file):]; len(values) >= pieceSize; values = values[1:] {
		all[[pieceSize]byte(values)] = true
	}
	return all
}

// countIn returns how many bytes of a process's writable memory are pieces.
func (p pieces) countIn(t *testing.T, pid int) (count int) {
	regions, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		t.Fatal(err)
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Close()
	for line := range strings.Lines(string(regions)) {
		var from, to uint64
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &access); err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(access, "rw") {
			continue
		}
		region := make([]byte, to-from)
		if _, err := memory.ReadAt(region, int64(from)); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		for ; len(region) > 0; region = region[pieceSize:] {
			if p[[pieceSize]byte(region)] {
				count += pieceSize
			}
		}
	}
	return count
}
