// Package socket gives byte streams to and from a site's one address: plain TCP, or WebSocket for networks that
// allow only the web. It proves nothing about who is at the other end. Its user encrypts and authenticates.
package socket

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/mapping"
)

// Address is where a site is dialled, or where it listens. The zero value stands for none.
type Address struct {
	Scheme string // "ws" or "wss", or empty for plain TCP
	Host   string
	Port   int
	Path   string // of a WebSocket, for a web server that passes it on
}

var webPorts = map[string]string{"ws": "80", "wss": "443"}

// Parse reads "host:port", or a URL that starts with ws:// or wss://.
func Parse(text string) (Address, error) {
	text = strings.TrimSpace(text)
	malformed := fmt.Errorf(`%.80q is not an address such as "north.example.org:4000", "[2001:db8::1]:4000" `+
		`or "wss://north.example.org"`, text)
	var a Address
	hostAndPort := text
	if strings.Contains(text, "://") {
		u, err := url.Parse(text)
		if err != nil || webPorts[u.Scheme] == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
			return Address{}, malformed
		}
		a.Scheme = u.Scheme
		a.Path = u.Path
		hostAndPort = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), webPorts[u.Scheme]))
	}
	parsed, err := mapping.ParseAddress(hostAndPort)
	if err != nil {
		return Address{}, malformed
	}
	a.Host = parsed.Host
	a.Port = parsed.FirstPort
	return a, nil
}

// Exists reports whether this is an address, and not the lack of one.
func (a Address) Exists() bool { return a != Address{} }

func (a Address) hostAndPort() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// String returns what Parse reads, or "" for none.
func (a Address) String() string {
	switch {
	case !a.Exists():
		return ""
	case a.Scheme == "":
		return a.hostAndPort()
	}
	return (&url.URL{Scheme: a.Scheme, Host: a.hostAndPort(), Path: a.Path}).String()
}
