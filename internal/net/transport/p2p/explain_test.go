package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

func TestFailuresToConnectAreToldApart(t *testing.T) {
	o := twoMachines(t)
	n := start(t, o, 0)
	if _, err := n.Ask(t.Context(), 1, nil); !errors.Is(err, transport.ErrRefused) {
		t.Errorf("with nobody there: %v", err)
	}
	if _, err := Listen(o); err == nil || !strings.Contains(err.Error(), "the port is in use") {
		t.Errorf("with the port taken: %v", err)
	}
	o.Secret = []byte("another")
	_, err := start(t, o, 1).Ask(t.Context(), 0, nil)
	if !errors.Is(err, transport.ErrIncompatible) || !strings.HasPrefix(err.Error(), "answers with another identity") {
		t.Errorf("with another secret: %v", err)
	}
}

func TestWinsockErrorsGetTheSameWords(t *testing.T) {
	wrap := func(number syscall.Errno) error { return &net.OpError{Err: os.NewSyscallError("connectex", number)} }
	for number, want := range map[syscall.Errno]error{
		10061: transport.ErrRefused, 10051: errNoRoute, 10065: errNoRoute, 10060: errSilent, 10054: errBroken,
	} {
		if got := explain(wrap(number)); !errors.Is(got, want) {
			t.Errorf("%d: %v, want %v", number, got, want)
		}
	}
	for number, want := range map[syscall.Errno]string{10048: "the port is in use", 10049: "does not have that address"} {
		if got := listenError(wrap(number), 0, "a:1"); !strings.Contains(got.Error(), want) {
			t.Errorf("%d: %v, want %q", number, got, want)
		}
	}
}

// versionOne acts like a machine of protocol version 1. It knows no mesh, and asks with a null.
func versionOne(t *testing.T, o Options) *nodeHosts {
	old := hostsOf(start(t, o, 1))
	old.first.protocols.RemoveHandler(meshProtocol)
	old.first.handle(helloProtocol, func(stream network.Stream) {
		fmt.Fprintln(stream, `{"version":1,"phase":0,"settings":{"seed":"1"}}`)
		_ = stream.Close()
	})
	return old
}

func TestAnotherVersionIsNamedWhicheverEndAsks(t *testing.T) {
	expectVersions := func(n *Network) {
		t.Helper()
		want := fmt.Sprintf("speaks protocol version 1 and this one %d; run the same Starling on all", wire.Version)
		if _, err := n.Ask(t.Context(), 1, nil); !errors.Is(err, transport.ErrIncompatible) || err.Error() != want {
			t.Errorf("got %v", err)
		}
	}
	o := twoMachines(t)
	o.Linked = func(int, int) bool { return false }
	n, old := start(t, o, 0), versionOne(t, o)
	expectVersions(n)

	address, _ := old.firstAddress(0)
	stream, err := old.first.open(t.Context(), old.firsts[0], address, helloProtocol)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(stream, "null")
	if reply, _ := io.ReadAll(stream); string(reply) != fmt.Sprintf("{\"version\":%d}\n", wire.Version) {
		t.Errorf("the old machine was told %q", reply)
	}
	_ = old.Close() // as it does on that answer
	expectVersions(n)
}

func TestAClockThatIsYearsBehindDoesNoHarmOrIsNamed(t *testing.T) {
	var ends [3]*security
	for i := range ends {
		var err error
		ends[i], err = newSecurity(identity(nil, Place{i, 0}), func(peer.ID) *meter { return nil })
		if err != nil {
			t.Fatal(err)
		}
	}
	client, current, old := ends[0], ends[1], ends[2]
	old.identity, _ = libp2ptls.NewIdentity(identity(nil, Place{2, 0})) // valid from an hour ago, as in version 1
	for server, want := range map[*security]error{current: nil, old: errClock} {
		synctest.Test(t, func(t *testing.T) { // in which the year is 2000
			near, far := net.Pipe()
			defer near.Close()
			go func() { _, _ = server.SecureInbound(context.Background(), far, "") }()
			_, err := client.SecureOutbound(t.Context(), near, server.local)
			if err != nil {
				err = explain(err)
			}
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}
