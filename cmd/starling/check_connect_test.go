//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

const (
	checkConnect  = "check run.toml --connect --wait 2m"
	withRoundTrip = `, round trip \d+\.\d ms$`
)

func TestChecksReachEachOtherDirectlyAndThroughARelay(t *testing.T) {
	m := newMembers(t, "hub 0 ws://127.0.0.1:PORT", "north 1", "south 1")
	north := m.at("north", checkConnect)
	south := m.at("south", checkConnect)
	hub := m.at("hub", checkConnect)
	expectMatches(t, north.expect(0), fmt.Sprintf(`^connect +site hub \(ws://127.0.0.1:%d\): reached directly`, m.port)+withRoundTrip,
		"^connect +site south: reached through hub"+withRoundTrip)
	expectMatches(t, south.expect(0), "^connect +site north: reached through hub"+withRoundTrip)
	expectMatches(t, hub.expect(0), "site north: reached directly", "site south: reached directly")
}

func TestACheckReachesSitesThatWaitAndLeavesTheirRunWhole(t *testing.T) {
	m := newMembers(t, "north 1 127.0.0.1:PORT", "south 1", "east 1")
	north := m.at("north", "run run.toml --out out")
	south := m.at("south", "run run.toml --out out")
	expectMatches(t, m.at("east", checkConnect).expect(0), `site north \S+ reached directly`, "site south: reached through north")
	m.at("north", checkConnect).expect(2, "this site's port is in use", "run the check at one of them")
	expectAll([]*process{m.at("east", "run run.toml --out out"), north, south}, 0)
	if s := readSummary(t, m.dir, "out"); s.Status != "complete" {
		t.Errorf("the run is %s", s.Status)
	}
}

func TestACheckSaysWhyEachSiteIsNotReached(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)
	silent := httptest.NewUnstartedServer(nil)
	t.Cleanup(silent.Close)
	m := newMembers(t, "hub 0 127.0.0.1:PORT", "closed 1 127.0.0.1:PORT", "web 1 ws://"+web.Listener.Addr().String(),
		"silent 1 "+silent.Listener.Addr().String(), "proxied 1 wss://proxied.invalid", "absent 1", "north 1")
	// The web server is also a proxy that refuses all. Only a proxy is given the name, which is never looked up.
	proxy := []string{"HTTPS_PROXY=" + web.URL, "NO_PROXY=", "no_proxy="}
	m.at("hub", "run run.toml", proxy...).awaitText("relays for the others")
	expectMatches(t, m.at("north", "check run.toml --connect --wait 3s", proxy...).expect(1, "5 of the 6 others cannot be reached"),
		`site silent \S+ not reached: it does not answer`,
		`site proxied \S+ not reached: the proxy \S+ \(HTTPS_PROXY\) does not get through: Not Found$`,
		`site hub \S+ reached directly`,
		`site closed \S+ not reached: the port is closed$`,
		`site web \S+ not reached: a web server answers there with "404 Not Found"`,
		`site absent: not reached: it has not connected to any site with an address`)
}

func TestACheckSaysThatAnAddressDoesNotWork(t *testing.T) {
	skipUnlessThorough(t)
	m := newMembers(t, "hub 0 127.0.0.1:PORT", "north 1 127.0.0.1:PORT", "south 1")
	m.at("hub", "run run.toml")
	m.at("north", fmt.Sprint("run run.toml --out out --set cluster.listen=127.0.0.1:", m.port+4))
	expectMatches(t, m.at("south", checkConnect).expect(0), `site north \S+ reached through hub and not at its address`+withRoundTrip)
}

func TestACheckTellsAnUnlistedKeyFromAWrongID(t *testing.T) {
	skipUnlessThorough(t)
	m := newMembers(t, "hub 0 127.0.0.1:PORT", "north 1")
	m.at("hub", "run run.toml")
	unlisted := m.edited(m.idOf("north"), m.idOf("new"))
	expectMatches(t, m.at("new", strings.Replace(checkConnect, "run.toml", unlisted, 1)).expect(1),
		`site hub \S+ not reached: it does not have this site's id in its roster`)
	wrong := m.edited(m.idOf("hub"), m.idOf("new"))
	expectMatches(t, m.at("north", strings.Replace(checkConnect, "run.toml", wrong, 1)).expect(1),
		`site hub \S+ not reached: it answers with another key than its id in the roster`)
}

func TestChecksOfMachinesWithASecretReachEachOther(t *testing.T) {
	s := newSite(t, tiny, 2)
	first := starling(t, s.dir, strings.Fields(checkConnect)...)
	second := starling(t, s.dir, strings.Fields(checkConnect+" --machine 1")...)
	expectMatches(t, first.expect(0), `^connect +machine 1 \(`+s.addresses[1]+`\): reached directly`+withRoundTrip)
	expectMatches(t, second.expect(0), `^connect +machine 0 \S+ reached directly`)
}

func TestACheckCanBeInterruptedAndRefusesWhatCannotConnect(t *testing.T) {
	m := newMembers(t, "hub 1 127.0.0.1:PORT", "north 1")
	waiting := m.at("north", checkConnect)
	waiting.awaitText("trying the others for up to 2m")
	waiting.signal(os.Interrupt)
	waiting.expect(130)
	m.at("north", "check run.toml --wait 1m").expect(2, "--wait goes with --connect")
	starling(t, m.dir, "check", "--connect").expect(2, "there is nothing to connect to")
}
