package roster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// storedID is that of testdata/format1.key, which guards nothing.
const storedID = "12D3KooWCqvcC1CQZ6qCvPQKVQNyYTuVAmk33PVLc2zgVZSRo3wm"

func TestAStoredKeyGivesItsIDHoweverItWasCopied(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1.key")
	if err != nil {
		t.Fatal(err)
	}
	text := string(stored)
	for name, content := range map[string]string{
		"as written":      text,
		"through Windows": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"with a remark":   "north's key\n\n" + strings.TrimSpace(text),
	} {
		path := filepath.Join(t.TempDir(), "site.key")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if key, err := ReadKey(path); err != nil || key.ID.String() != storedID {
			t.Errorf("%s: got %v, %v", name, key.ID, err)
		}
	}
}

func TestANewKeyIsPrivateAndReplacesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "site.key")
	if err := CreateKey(path); err != nil {
		t.Fatal(err)
	}
	first, _ := ReadKey(path)
	err := CreateKey(path)
	if again, _ := ReadKey(path); !errors.Is(err, fs.ErrExist) || again.ID != first.ID || first.ID == "" {
		t.Errorf("got %v, and the ids %v and %v", err, first.ID, again.ID)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestWhatIsNoKeyIsRefusedAndNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		"TOPSECRET": "is not a site's key",
		storedID:    "is not a site's key",
		"-----BEGIN PRIVATE KEY-----\nTOPSECRETAAA\n-----END PRIVATE KEY-----\n": "is damaged",
	} {
		path := filepath.Join(t.TempDir(), "site.key")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := ReadKey(path)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "TOPSECRET") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestEntries(t *testing.T) {
	for _, c := range [][4]string{
		{" St. Åsa's 2 ", " " + storedID + " ", "", ""},
		{"north", storedID, "north.invalid:4000", "north.invalid:4000"},
		{"north", storedID, "WSS://north.invalid/a b", "wss://north.invalid:443/a%20b"},
		{"north", storedID, "ws://[2001:db8::1]", "ws://[2001:db8::1]:80"},
	} {
		if s, err := NewSite(c[0], c[1], c[2], 1); err != nil || s.Address.String() != c[3] {
			t.Errorf("%q: got %v, %v", c, s.Address, err)
		}
	}
	for _, c := range [][4]string{
		{"", storedID, "", "needs a name"},
		{"../north", storedID, "", "a name starts"},
		{"=north", storedID, "", "a name starts"},
		{"north", "", "", "needs the id"},
		{"north", storedID[:51], "", "52 characters"},
		{"north", "QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N", "", "52 characters"},
		{"north", storedID, "north.invalid", "is not an address"},
		{"north", storedID, "https://north.invalid", "is not an address"},
		{"north", storedID, "wss://me:secret@north.invalid", "is not an address"},
		{"north", storedID, "north.invalid:70000", "is not an address"},
	} {
		if _, err := NewSite(c[0], c[1], c[2], 1); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestSitesThatCannotBeToldApartOrCannotMeetAreRefused(t *testing.T) {
	open, _ := NewSite("north", storedID, "north.invalid:4000", 1)
	for want, r := range map[string]Roster{
		"two sites are named":    {open, {Name: "North", ID: "other"}},
		"have the same id":       {open, {Name: "south", ID: open.ID}},
		"have the same address":  {open, {Name: "south", ID: "other", Address: open.Address}},
		"no site has an address": {{Name: "north", ID: "one"}, {Name: "south", ID: "other"}},
		"the limit is 1000":      make(Roster, MaxSites+1),
	} {
		if err := r.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := (Roster{open, {Name: "south", ID: "other"}}).Check(); err != nil {
		t.Error(err)
	}
}
