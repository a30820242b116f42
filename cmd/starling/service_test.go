//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestTheServicesCommandStartsStopsAndGoesOn(t *testing.T) {
	m := newMembers(t, "hub 0 127.0.0.1:PORT", "north 1")
	text, err := os.ReadFile("../../deploy/starling.service")
	if err != nil {
		t.Fatal(err)
	}
	unit := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[key] = value
	}
	here := strings.NewReplacer("/usr/local/bin/starling", "", "/etc/starling/", "", "/var/lib/starling/", "")
	command := here.Replace(unit["ExecStart"])
	endless := command + " --set rounds=100000000"
	expectStatusOf := func(key string, p *process) {
		t.Helper()
		<-p.exited
		if status := fmt.Sprint(p.ProcessState.ExitCode()); status != unit[key] {
			t.Errorf("the status is %s, and %s is %s:\n%s", status, key, unit[key], p.stderr)
		}
	}

	expectAll([]*process{m.at("hub", command), m.at("north", command)}, 0)
	hub := m.at("hub", endless)
	north := m.at("north", endless)
	north.awaitText("resuming after round 2")
	north.signal(syscall.SIGTERM)
	expectStatusOf("SuccessExitStatus", north)
	expectStatusOf("RestartForceExitStatus", hub)
	expectStatusOf("RestartPreventExitStatus", m.at("unknown", command))
}
