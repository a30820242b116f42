//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

// scrape returns the body of a route on a port of this machine, or "" unless the status is 200.
func scrape(port int, route string) string {
	response, err := http.Get(fmt.Sprint("http://127.0.0.1:", port, route))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// awaitScrape asks a process until its answer has a line that matches, and returns that answer.
func (m *members) awaitScrape(p *process, port int, route, pattern string) (body string) {
	m.Helper()
	wanted := regexp.MustCompile("(?m)" + pattern)
	(&site{T: m.T}).await(p, func() bool {
		body = scrape(port, route)
		return wanted.MatchString(body)
	})
	return body
}

// listeningPorts counts the TCP sockets on which a process listens. Without Linux's /proc it finds none.
func listeningPorts(p *process) (count int) {
	const stateField, inodeField, listening = 3, 9, "0A"
	own := map[string]bool{}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Process.Pid))
	for _, path := range descriptors {
		target, _ := os.Readlink(path)
		own[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", p.Process.Pid, table))
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); f[stateField] == listening && own["socket:["+f[inodeField]+"]"] {
				count++
			}
		}
	}
	return count
}

func TestMetricsFollowARunAndItsRelay(t *testing.T) {
	m := newMembers(t, "hub 0 127.0.0.1:PORT", "north 1", "south 1")
	const run = "run run.toml --out out --set rounds=100000 --set network.latency=50ms --set eval.every=2"
	hubPort, northPort := m.port+4, m.port+5
	hub := m.at("hub", fmt.Sprint(run, " --metrics 127.0.0.1:", hubPort))
	north := m.at("north", fmt.Sprint(run, " --metrics 127.0.0.1:", northPort))
	waiting := m.awaitScrape(north, northPort, "/metrics", `^starling_site_up{site="hub"} 1$`)
	expectMatches(t, waiting, `^starling_site_up{site="south"} 0$`, `^starling_state{state="starting"} 1$`)
	expectMatches(t, scrape(northPort, "/healthz"), `\A{"state":"starting","round":0,"rounds":100000}\n\z`)
	m.at("south", fmt.Sprint(run, " --metrics 127.0.0.1:", northPort)).expect(2, "--metrics", "give a free host:port")

	south := m.at("south", run)
	running := m.awaitScrape(north, northPort, "/metrics", `^starling_score{name="accuracy"} [1-9]`)
	expectMatches(t, running, `^starling_state{state="running"} 1$`, `^starling_sent_bytes_total{node="0"} [1-9]`,
		`^starling_site_up{site="south"} 1$`, `^starling_site_relayed{site="south"} 1$`, `^starling_site_relayed{site="hub"} 0$`)
	m.awaitScrape(hub, hubPort, "/health", `"state":"running","round":[1-9]`)
	relaying := scrape(hubPort, "/metrics")
	expectMatches(t, relaying, `^starling_relay_circuits [1-9]`, `^starling_relay_bytes_total [1-9]`, `^starling_site_up{site="north"} 1$`)
	if strings.Contains(relaying, "starling_score") {
		t.Errorf("the relay knows the scores:\n%s", relaying)
	}
	for _, body := range []string{running, relaying} {
		if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("%v, %v in:\n%s", problems, err, body)
		}
	}
	if with, without := listeningPorts(north), listeningPorts(south); runtime.GOOS == "linux" && (with != 1 || without != 0) {
		t.Errorf("a site without an address listens on %d ports with --metrics, and on %d without", with, without)
	}
	south.signal(os.Interrupt)
	expectAll([]*process{south, north, hub}, 130)
}
