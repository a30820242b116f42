package mapping_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/starling-learn/starling/mapping"
)

func Example() {
	m, err := mapping.New([]int{2, 5, 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Locate(6))
	fmt.Println(m.ID(2, 0))
	// Output:
	// 1 4
	// 7
}

func TestEvenCoversEveryNodeOnce(t *testing.T) {
	for nodes := 1; nodes < 30; nodes++ {
		for machines := 1; machines <= nodes; machines++ {
			m, err := mapping.Even(nodes, machines)
			if err != nil || m.Nodes() != nodes || m.Machines() != machines || m.Count(0)-m.Count(machines-1) > 1 {
				t.Fatalf("%d over %d: %v, %v", nodes, machines, m, err)
			}
			for id := range nodes {
				if machine, rank := m.Locate(id); rank < 0 || rank >= m.Count(machine) || m.ID(machine, rank) != id {
					t.Fatalf("%d over %d: node %d is at (%d, %d)", nodes, machines, id, machine, rank)
				}
			}
		}
	}
}

func TestImpossibleCountsAreRefused(t *testing.T) {
	if _, err := mapping.Even(2, 3); err == nil {
		t.Error("2 nodes filled 3 machines")
	}
	if _, err := mapping.New([]int{2, -1}); err == nil {
		t.Error("a negative count was accepted")
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"node1:7000": "node1:7002", " [::1]:80": "[::1]:82",
		"node1": "", "::1:80": "", "a:0": "", "a:70000": "", ":80": "", "http://a:80": "",
		"[fe80::1]:80": "", "[fe80::1%eth0]:80": "", "169.254.0.1:80": "169.254.0.1:82",
	} {
		if a, err := mapping.ParseAddress(text); (err != nil) != (want == "") || err == nil && a.Of(2) != want {
			t.Errorf("%q: %+v, %v", text, a, err)
		}
	}
}
