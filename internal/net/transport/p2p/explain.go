package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"

	"github.com/starling-learn/starling/internal/net/socket"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// causes are errors that mean the same to a user.
type causes []error

func (c causes) match(err error) bool {
	return slices.ContainsFunc(c, func(cause error) bool { return errors.Is(err, cause) })
}

// On Windows, package syscall's names are made-up values that no call returns. The numbers
// are Winsock's, which no other system uses.
var (
	portInUse  = causes{syscall.EADDRINUSE, syscall.Errno(10048)}
	notLocal   = causes{syscall.EADDRNOTAVAIL, syscall.Errno(10049)}
	refused    = causes{syscall.ECONNREFUSED, syscall.Errno(10061)}
	noRoute    = causes{syscall.ENETUNREACH, syscall.Errno(10051), syscall.EHOSTUNREACH, syscall.Errno(10065)}
	unanswered = causes{syscall.ETIMEDOUT, syscall.Errno(10060), context.DeadlineExceeded}
	unresolved = causes{swarm.ErrNoGoodAddresses, swarm.ErrNoAddresses}
	broken     = causes{
		syscall.ECONNRESET, syscall.Errno(10054), syscall.ECONNABORTED, syscall.Errno(10053), syscall.EPIPE,
		io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, network.ErrReset, swarm.ErrConnClosed,
	}
)

var (
	errSilent   = errors.New("it does not answer; is a firewall in the way?")
	errNoRoute  = errors.New("there is no route to it")
	errBroken   = errors.New("the connection was closed")
	errStranger = incompatible("answers with another identity: it has a different cluster secret, " +
		"or was given the wrong --machine, or another run uses that port")
	errClock = errors.New("its certificate is not valid at this machine's time; " +
		"set both clocks right, and run the same Starling on all")
)

// These are about sites.
var (
	errUnlisted = incompatible("does not have this site's id in its roster; " +
		"give all sites the same cluster.sites, and start those again whose roster has changed")
	errOtherKey = incompatible("answers with another key than its id in the roster; " +
		"compare that with what `starling keygen --site` prints there, and check its address")
	errNoRelay = errors.New("no site with an address is in reach to relay to it")
	errAbsent  = errors.New("it has not connected to any site with an address; is it running?")
	errEnded   = closedPort("it has closed its connection; is it still running?")
	// errUnreserved lasts from a new trunk until the reservation on it.
	errUnreserved = errors.New("it is still connecting to the relay")
)

// closedPort matches transport.ErrRefused, for a site that has no port to show that its process has ended.
type closedPort string

func (e closedPort) Error() string      { return string(e) }
func (closedPort) Is(target error) bool { return target == transport.ErrRefused }

func errOtherVersion(version int64) error {
	return incompatible(fmt.Sprintf("speaks protocol version %d and this one %d; run the same Starling on all",
		version, wire.Version))
}

// incompatible matches transport.ErrIncompatible. Its text follows the machine's name.
type incompatible string

func (e incompatible) Error() string      { return string(e) }
func (incompatible) Is(target error) bool { return target == transport.ErrIncompatible }

// explain puts a failure to reach a peer in a few plain words.
func explain(err error) error {
	_, stranger := errors.AsType[sec.ErrPeerIDMismatch](err)
	timeout, isNetError := errors.AsType[net.Error](err)
	_, unknownName := errors.AsType[*net.DNSError](err)
	switch {
	case stranger:
		return errStranger
	case refused.match(err):
		return transport.ErrRefused
	case noRoute.match(err):
		return errNoRoute
	case unknownName, unresolved.match(err):
		return errors.New("the name does not resolve")
	case strings.Contains(err.Error(), "certificate has expired or is not yet valid"): // libp2p keeps only the text
		return errClock
	case unanswered.match(err), isNetError && timeout.Timeout():
		return errSilent
	case broken.match(err):
		return errBroken
	}
	return errors.New(strings.Join(strings.Fields(err.Error()), " "))
}

// explainSite is explain for a gateway's failure.
func explainSite(err error) error {
	if known, ok := errors.AsType[incompatible](err); ok {
		return known
	}
	if _, web := errors.AsType[socket.WebError](err); web {
		return err
	}
	if (causes{errEnded, errAbsent, errNoRelay, errNotReady}).match(err) {
		return err
	}
	if err = explain(err); errors.Is(err, errStranger) {
		return errOtherKey
	}
	return err
}

// ErrPortInUse matches a site's failure to listen because something else does.
var ErrPortInUse = errors.New("the port is in use")

func siteListenError(err error, bind socket.Address) error {
	switch {
	case portInUse.match(err):
		err = fmt.Errorf("%w; stop what holds it, or change this site's address or cluster.listen", ErrPortInUse)
	case notLocal.match(err):
		err = errors.New("this machine does not have that address; correct cluster.listen")
	case errors.Is(err, fs.ErrPermission):
		err = errors.New("this user may not bind that port; forward it to one above 1023, and name that in cluster.listen")
	}
	return fmt.Errorf("this site cannot listen on %s: %w", bind, err)
}

func listenError(err error, id int, address string) error {
	switch {
	case portInUse.match(err):
		err = errors.New("the port is in use; stop what holds it, or change cluster.machines")
	case notLocal.match(err):
		err = errors.New("this machine does not have that address; check --machine, or set cluster.listen")
	}
	return fmt.Errorf("node %d cannot listen on %s: %w", id, address, err)
}
