package p2p

import (
	"net"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// congestion moves a connection from BBR to a loss-based congestion control if it loses many packets.
//
// BBR takes heavy loss for a rate limit, and then keeps to the rate of that moment for 48 round trips.
// A connection that others had crowded out crawls at a few kbit/s for minutes, on a link that is free again.
// Where little is lost, the system's choice stands.
type congestion struct {
	settled      bool // it does not use BBR, or it stays on this machine
	checked      time.Time
	sent, resent uint32 // the socket's counts of segments when the current sample began
}

const (
	sampleSegments = 256
	// Loss is heavy from this many segments, if they are over one in lossShare. BBR's own threshold is one in five.
	fewestLost = 8
	lossShare  = 10
)

// check is called after every read, and looks at the socket once a second.
func (c *congestion) check(conn net.Conn) {
	if c.settled || time.Since(c.checked) < time.Second {
		return
	}
	c.checked = time.Now()
	socket, isSocket := conn.(syscall.Conn)
	remote, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	if !isSocket || isTCP && remote.IP.IsLoopback() {
		c.settled = true
		return
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { c.inspect(int(fd)) }) // it fails only on a closed socket
	}
}

func (c *congestion) inspect(fd int) {
	name, _ := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || !strings.HasPrefix(name, "bbr") {
		c.settled = true
		return
	}
	if !c.heavyLoss(info.Data_segs_out, info.Total_retrans) {
		return
	}
	c.settled = true
	if unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "cubic") != nil {
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // any user may choose this one
	}
}

// heavyLoss takes the counts since the connection began. It goes by samples, so that good hours do not hide a bad minute.
func (c *congestion) heavyLoss(sent, resent uint32) bool {
	sample := sent - c.sent
	lost := resent - c.resent
	if sample >= sampleSegments {
		c.sent = sent
		c.resent = resent
	}
	return lost >= fewestLost && lost > sample/lossShare
}
