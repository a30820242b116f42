package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/net/roster"
)

// maxNamed is how many sites a line of a description names.
const maxNamed = 8

// describeRoutes says how this site will reach the others, going by the roster and the environment alone.
func (d *draft) describeRoutes() (lines [][2]string) {
	if len(d.roster) == 0 {
		return nil
	}
	others := slices.Delete(slices.Clone(d.roster), d.machine, d.machine+1)
	var dialled roster.Roster
	var unaddressed, addresses []string
	for _, s := range others {
		if s.Address.Exists() {
			dialled = append(dialled, s)
			addresses = append(addresses, describeDial(s))
		} else {
			unaddressed = append(unaddressed, s.Name)
		}
	}
	if dialled != nil {
		lines = append(lines, [2]string{"route", "dials " + someOf(addresses, ", ")})
	}
	switch {
	case unaddressed == nil:
	case d.roster[d.machine].Address.Exists():
		lines = append(lines, [2]string{"route", "is dialled by " + someOf(unaddressed, ", ") + ", so its port must be open"})
	default:
		relays := someOf(dialled.Names(), ", or else ")
		lines = append(lines, [2]string{"route", "reaches " + someOf(unaddressed, ", ") + " through " + relays})
	}
	if bypassesProxy(dialled) {
		lines = append(lines, [2]string{"note", "HTTPS_PROXY is set, but only ws:// and wss:// addresses are dialled " +
			"through it, and no other site has one; if this network allows only the web, one of them needs such an address"})
	}
	return lines
}

func describeDial(s roster.Site) string {
	text := fmt.Sprintf("%s at %s", s.Name, s.Address)
	if proxy, _ := s.Address.Proxy(); proxy != nil && s.Address.Scheme != "" {
		text += " by the proxy " + proxy.Host // and not the whole URL, which may hold a password
	}
	return text
}

// bypassesProxy reports whether the web's way to some of the sites is a proxy, and none of them can be dialled so.
func bypassesProxy(sites roster.Roster) bool {
	isWeb := func(s roster.Site) bool { return s.Address.Scheme != "" }
	behindProxy := func(s roster.Site) bool {
		proxy, _ := s.Address.Proxy() // a malformed one is reported when it is used
		return proxy != nil
	}
	return slices.ContainsFunc(sites, behindProxy) && !slices.ContainsFunc(sites, isWeb)
}

// someOf joins the first few of some texts, and counts the rest.
func someOf(texts []string, between string) string {
	if len(texts) <= maxNamed {
		return strings.Join(texts, between)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(texts[:maxNamed], between), len(texts)-maxNamed)
}
