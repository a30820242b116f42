package mapping

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Address is where a machine's nodes listen: the node of rank r on port FirstPort + r.
type Address struct {
	Host      string // a name, or an IPv4 or IPv6 address
	FirstPort int
}

// ParseAddress reads "host:first_port". An IPv6 address goes in brackets, and may not be link-local.
func ParseAddress(text string) (Address, error) {
	host, portText, err := net.SplitHostPort(strings.TrimSpace(text))
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 || host == "" || strings.ContainsAny(host, " /") {
		return Address{}, fmt.Errorf(`%q is not host:first_port, as in "node1:7000" or "[2001:db8::1]:7000"`, text)
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Unmap().Is6() && ip.IsLinkLocalUnicast() {
		return Address{}, fmt.Errorf("%q is a link-local address, which libp2p does not dial; "+
			"use a global or unique local (fd00::/8) address, or IPv4", text)
	}
	return Address{host, int(port)}, nil
}

// Of returns the "host:port" of the node with a rank.
func (a Address) Of(rank int) string { return net.JoinHostPort(a.Host, strconv.Itoa(a.FirstPort+rank)) }
