package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/starling-learn/starling/internal/net/socket"
	"github.com/starling-learn/starling/mapping"
)

func tcpAddress(host string, port int) (multiaddr.Multiaddr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return manet.FromNetAddr(net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, uint16(port))))
	}
	return multiaddr.NewMultiaddr(fmt.Sprintf("/dns/%s/tcp/%d", host, port))
}

// bindAddress returns the IP address and first port to listen on. Port 0 means any.
func (o Options) bindAddress() (mapping.Address, error) {
	if len(o.Addresses) == 0 {
		return mapping.Address{Host: "127.0.0.1"}, nil
	}
	bind := o.Addresses[o.Machine]
	if given, err := mapping.ParseAddress(o.Listen); err == nil {
		bind = given
	} else if host, _, err := net.SplitHostPort(o.Listen); err == nil && linkLocal(host) {
		bind.Host = host
	} else if o.Listen != "" {
		bind.Host = strings.Trim(o.Listen, "[]")
	}
	ip, err := resolve(bind.Host)
	if err == nil && linkLocal(ip.String()) {
		err = errors.New("it is a link-local address, which libp2p does not dial")
	}
	if err != nil {
		return bind, fmt.Errorf("cannot listen on %s: %w; set cluster.listen to an address of this machine", bind.Host, err)
	}
	// Many systems map their own name to 127.0.1.1, where no other machine could reach them.
	byOwnName := o.Listen == "" && ip.String() != bind.Host && bind.Host != "localhost"
	if ip.IsLoopback() && byOwnName && slices.ContainsFunc(o.Addresses, isRemote) {
		ip = netip.IPv4Unspecified()
	}
	bind.Host = ip.String()
	return bind, nil
}

// siteBindAddress returns where a site that has an address listens.
//
// Its address is what the others dial. That often belongs to a router or a cloud's NAT, which forwards the port,
// so all interfaces are bound. Only a loopback address, which is for trying things out, is bound as it is.
func (o Options) siteBindAddress() (socket.Address, error) {
	bind := o.Sites[o.Machine].Address
	given, err := socket.Parse(o.Listen)
	switch ip, _ := netip.ParseAddr(bind.Host); {
	case o.Listen == "" && !ip.IsLoopback() && bind.Host != "localhost":
		bind.Host = "0.0.0.0"
	case o.Listen == "":
	case err == nil:
		bind.Scheme = cmp.Or(given.Scheme, bind.Scheme)
		bind.Host = given.Host
		bind.Port = given.Port
	default:
		bind.Host = strings.Trim(o.Listen, "[]")
	}
	ip, err := resolve(bind.Host)
	if err != nil {
		return bind, fmt.Errorf("cannot listen on %s: %w; set cluster.listen to an address of this machine", bind.Host, err)
	}
	bind.Host = ip.String()
	return bind, nil
}

func isRemote(a mapping.Address) bool {
	ip, err := resolve(a.Host)
	return err != nil || !ip.IsLoopback()
}

// linkLocal reports whether a host is in fe80::/10. IPv4's link-local addresses work like any others.
func linkLocal(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Unmap().Is6() && ip.IsLinkLocalUnicast()
}

// resolve prefers IPv4.
func resolve(host string) (netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, ip := range ips {
		if ip.Unmap().Is4() {
			return ip.Unmap(), nil
		}
	}
	return ips[0].Unmap(), nil
}

// localAddress returns where the nodes of this process reach a host.
func (h *peerHost) localAddress() (multiaddr.Multiaddr, error) {
	listening := h.swarm.ListenAddresses()
	if len(listening) == 0 {
		return nil, net.ErrClosed
	}
	address, err := manet.ToNetAddr(listening[0])
	if err != nil {
		return nil, err
	}
	if tcp := address.(*net.TCPAddr); tcp.IP.IsUnspecified() {
		return tcpAddress("127.0.0.1", tcp.Port) // a wildcard takes both families
	}
	return listening[0], nil
}
