//go:build unix

package main

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/net/roster"
)

// members is a folder with a roster in run.toml, and with each site's key under the site's name.
type members struct {
	*testing.T
	dir, config string
	port        int // the first of some that are free
}

// newMembers takes entries such as "hub 0 127.0.0.1:PORT": a name, a number of nodes and perhaps an address.
// Each entry has five lines, and the first begins on line 3.
func newMembers(t *testing.T, entries ...string) *members {
	t.Parallel()
	m := &members{T: t, dir: t.TempDir(), port: porttest.Reserve(t, 8)}
	m.config = "model.name = 'linear'\nrounds = 2\n"
	for i, entry := range entries {
		fields := append(strings.Fields(strings.ReplaceAll(entry, "PORT", fmt.Sprint(m.port+i))), "")
		m.config += fmt.Sprintf("[[cluster.sites]]\nname = %q\nid = %q\nnodes = %s\naddress = %q\n",
			fields[0], m.idOf(fields[0]), fields[1], fields[2])
	}
	writeFile(t, m.dir, "run.toml", m.config)
	return m
}

// idOf makes the key if there is none.
func (m *members) idOf(site string) string {
	path := filepath.Join(m.dir, site+".key")
	_ = roster.CreateKey(path)
	key, err := roster.ReadKey(path)
	if err != nil {
		m.Fatal(err)
	}
	return key.ID.String()
}

// at starts a command at a site. The arguments have spaces between them.
func (m *members) at(site, arguments string, environment ...string) *process {
	args := append(strings.Fields(arguments), set("cluster.key_file="+site+".key")...)
	return launch(m.T, m.dir, append([]string{"env"}, environment...), args...)
}

// edited writes a copy of the config with one text replaced, and returns its name.
func (m *members) edited(old, replacement string) string {
	writeFile(m.T, m.dir, "edited.toml", strings.Replace(m.config, old, replacement, 1))
	return "edited.toml"
}

func expectMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%.3000s", pattern, text)
		}
	}
}

func TestKeygenPrintsASitesIDAloneAndKeepsItsKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	making := starling(t, dir, "keygen", "--site", "site.key")
	id := making.expect(0)
	expectMatches(t, id, `\A12D3KooW\w{44}\n\z`)
	if again := starling(t, dir, "keygen", "--site", "site.key").expect(0); again != id || making.stderr.String() != "" {
		t.Errorf("it printed %q and %q, and then %q", id, making.stderr, again)
	}

	// `openssl genpkey -algorithm ed25519` made this key, and `openssl pkey -pubout` gave its public half.
	writeFile(t, dir, "openssl.key", "-----BEGIN PRIVATE KEY-----\n"+
		"MC4CAQAwBQYDK2VwBCIEIImSNcnvNZ5OP9okjnRPYGbcUmt24osWipPGS04TqkAK\n-----END PRIVATE KEY-----\n")
	const public = "ea4037ab91837b8e3ab00268197f202e0ee0693961aa614fba7cd7b909089345"
	decoded, err := peer.Decode(strings.TrimSpace(starling(t, dir, "keygen", "--site", "openssl.key").expect(0)))
	if err != nil || !strings.HasSuffix(hex.EncodeToString([]byte(decoded)), public) {
		t.Errorf("the id %s does not hold OpenSSL's public key: %v", decoded, err)
	}

	writeFile(t, dir, "notes", "mine")
	printed := starling(t, dir, "keygen", "--site", "notes").expect(2, "notes is not a site's key")
	if kept, _ := os.ReadFile(filepath.Join(dir, "notes")); printed != "" || string(kept) != "mine" {
		t.Errorf("it printed %q, and left %q", printed, kept)
	}
}

func TestAnErrorInTheRosterNamesTheLineOfItsEntry(t *testing.T) {
	m := newMembers(t, "hub 0 127.0.0.1:PORT", "north 2", "south 1")
	for _, c := range []struct{ old, replacement, want string }{
		{m.idOf("south"), "12D3", `edited.toml:13: entry 3 of cluster.sites, "south": its id`},
		{m.idOf("north"), m.idOf("hub"), "edited.toml:8: cluster.sites: hub and north have the same id"},
		{"nodes = 1", "nodes = 0", "edited.toml:13: site south has no nodes and no address"},
	} {
		m.at("hub", "check "+m.edited(c.old, c.replacement)).expect(2, c.want)
	}
	m.at("hub", `check run.toml --set cluster.sites=[{name="a"}]`).expect(2, "--set cluster.sites: entry 1")
}

func TestTheExampleRosterWorksOnceItHasItsIDs(t *testing.T) {
	m := newMembers(t)
	config := starling(t, m.dir, "init", "roster").expect(0)
	for _, site := range []string{"north", "south", "east"} {
		config = strings.Replace(config, `id = ""`, fmt.Sprintf("id = %q", m.idOf(site)), 1)
	}
	writeFile(t, m.dir, "run.toml", config)
	expectMatches(t, m.at("south", "check run.toml").expect(0),
		"^route +dials north at 127.0.0.1:4000$", "^route +reaches east through north$")
}

// A check without --connect dials nothing, so these names are never looked up.
func TestCheckSaysWhereTheProxyIsUsed(t *testing.T) {
	m := newMembers(t, "one 0 one.invalid:4000", "two 0 two.invalid:4000", "north 1", "south 1")
	const proxy, warning = "HTTPS_PROXY=http://user:password@127.0.0.1:1", "HTTPS_PROXY is set"
	expectMatches(t, m.at("one", "check run.toml", proxy, "NO_PROXY=", "no_proxy=").expect(0),
		"^route +is dialled by north, south,", "^note +"+warning)
	exempt := m.at("north", "check run.toml", proxy, "NO_PROXY=.invalid").expect(0)
	expectMatches(t, exempt, "^route +reaches south through one, or else two$")
	web := m.at("one", "check "+m.edited("two.invalid:4000", "wss://two.invalid"), proxy, "NO_PROXY=", "no_proxy=").expect(0)
	expectMatches(t, web, "^route +dials two at wss://two.invalid:443 by the proxy 127.0.0.1:1$")
	if strings.Contains(exempt+web, warning) {
		t.Errorf("there is a needless warning:\n%s%s", exempt, web)
	}
}

func TestASitesOwnFolderIsReportedAndExportedByName(t *testing.T) {
	m := newMembers(t, "north 1 127.0.0.1:PORT", "south 2")
	expectAll([]*process{m.at("north", "run run.toml --out north"), m.at("south", "run run.toml --out south")}, 0)
	expectMatches(t, studyFile(t, m.dir, "north", "report.html"), `<td>2</td><td>south</td>`, `<td>south</td><td>1 to 2</td>`)
	starling(t, m.dir, "export", "south", "--out", "tables").expect(0)
	for _, table := range []string{"metrics.csv", "nodes.csv"} {
		expectMatches(t, studyFile(t, m.dir, "tables", table), `\Anode,.*,site\n1,.*,south\n`)
	}
	starling(t, m.dir, "export", "south", "--format", "decentralizepy", "--out", "theirs").expect(0)
	expectMatches(t, studyFile(t, m.dir, "theirs", "machine1/1_results.json"), "train_loss")
	starling(t, m.dir, "eval", "south/nodes/2/model.safetensors").expect(0)
	m.at("south", "sweep run.toml --seeds 2 --out sweep").expect(2, "leave cluster.sites empty")
}
