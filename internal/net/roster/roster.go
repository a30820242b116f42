// Package roster says who the sites of a run are: their names, their keys and where they can be reached.
package roster

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/starling-learn/starling/internal/net/socket"
)

// MaxSites is far above what a mesh of all sites with all others is good for.
const MaxSites = 1000

// Site is one member. Its place in the Roster is its machine number.
type Site struct {
	Name    string
	ID      peer.ID
	Address socket.Address // zero if it only dials out
	Nodes   int
}

// Roster lists the sites in order.
type Roster []Site

// A name goes into messages, metrics and the names of files, so it holds nothing that means something there.
var nameSyntax = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._'-]*$`)

const maxName = 64

// NewSite checks the texts of an entry.
func NewSite(name, id, address string, nodes int) (Site, error) {
	s := Site{Name: strings.TrimSpace(name), Nodes: nodes}
	switch {
	case s.Name == "":
		return s, errors.New("it needs a name")
	case !nameSyntax.MatchString(s.Name) || utf8.RuneCountInString(s.Name) > maxName:
		return s, errors.New("a name starts with a letter or a digit, and has up to 64 of those, spaces and . _ ' -")
	case strings.TrimSpace(id) == "":
		return s, errors.New("it needs the id that `starling keygen --site FILE` prints at that site")
	}
	var err error
	if s.ID, err = peer.Decode(strings.TrimSpace(id)); err == nil {
		_, err = s.ID.ExtractPublicKey()
	}
	if err != nil { // the text is not quoted, as it may be a private key
		return s, errors.New("its id is not one that `starling keygen --site FILE` prints, " +
			"which has 52 characters and starts with 12D3KooW")
	}
	if strings.TrimSpace(address) != "" {
		s.Address, err = socket.Parse(address)
	}
	return s, err
}

// Check refuses a roster whose sites cannot be told apart, or cannot meet.
func (r Roster) Check() error {
	if len(r) > MaxSites {
		return fmt.Errorf("it lists %d sites, and the limit is %d", len(r), MaxSites)
	}
	for i, s := range r {
		for _, earlier := range r[:i] {
			if err := clash(earlier, s); err != nil {
				return ClashError{err, i}
			}
		}
	}
	if len(r) > 1 && !slices.ContainsFunc(r, func(s Site) bool { return s.Address.Exists() }) {
		return errors.New("no site has an address, so none can be reached; " +
			"give one an address, or add a site with an address and nodes = 0 as a relay")
	}
	return nil
}

// ClashError is about a site that cannot be told from an earlier one.
type ClashError struct {
	error
	Site int
}

func clash(earlier, s Site) error {
	switch {
	case strings.EqualFold(s.Name, earlier.Name):
		return fmt.Errorf("two sites are named %q", s.Name)
	case s.ID == earlier.ID:
		return fmt.Errorf("%s and %s have the same id; each site needs a key of its own", earlier.Name, s.Name)
	case s.Address.Exists() && s.Address == earlier.Address:
		return fmt.Errorf("%s and %s have the same address, %s", earlier.Name, s.Name, s.Address)
	}
	return nil
}

// Find returns the number of the site with an id, or −1.
func (r Roster) Find(id peer.ID) int {
	return slices.IndexFunc(r, func(s Site) bool { return s.ID == id })
}

// Names lists the sites' names.
func (r Roster) Names() (names []string) {
	for _, s := range r {
		names = append(names, s.Name)
	}
	return names
}
