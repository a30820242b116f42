//go:build !linux

package p2p

import "net"

// congestion does nothing here. On Linux it works around BBR.
type congestion struct{}

func (*congestion) check(net.Conn) {}
