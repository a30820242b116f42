package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"

	"github.com/starling-learn/starling/internal/net/transport"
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

// incompatible matches transport.ErrIncompatible. Its text follows the machine's name.
type incompatible string

func (e incompatible) Error() string      { return string(e) }
func (incompatible) Is(target error) bool { return target == transport.ErrIncompatible }

// explain puts a failure to reach a peer in a few plain words.
func explain(err error) error {
	_, stranger := errors.AsType[sec.ErrPeerIDMismatch](err)
	timeout, isNetError := errors.AsType[net.Error](err)
	switch {
	case stranger:
		return errStranger
	case refused.match(err):
		return transport.ErrRefused
	case noRoute.match(err):
		return errNoRoute
	case unresolved.match(err):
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

func listenError(err error, id int, address string) error {
	switch {
	case portInUse.match(err):
		err = errors.New("the port is in use; stop what holds it, or change cluster.machines")
	case notLocal.match(err):
		err = errors.New("this machine does not have that address; check --machine, or set cluster.listen")
	}
	return fmt.Errorf("node %d cannot listen on %s: %w", id, address, err)
}
