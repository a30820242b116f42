//go:build unix

package main

import "testing"

func TestMachinesRefuseAKeyThatOnlyOneHasSet(t *testing.T) {
	s := newSite(t, "nodes = 4\nrounds = 1\nmodel.name = 'linear'\n", 2)
	writeFile(t, s.dir, "ring.edges", "0 1\n1 2\n2 3\n3 0\n")
	dynamic := s.start(0, set("graph.kind=dynamic")...)
	fromFile := s.start(1, set("graph.file=ring.edges")...)
	dynamic.expect(2, `graph.kind is "dynamic" here and unset`)
	fromFile.expect(2, `graph.kind is unset here and "dynamic"`)
}
