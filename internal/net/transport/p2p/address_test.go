package p2p

import (
	"net"
	"strings"
	"testing"
)

func TestEitherWildcardBindsBothFamilies(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6")
	}
	_ = probe.Close()
	for listen, host := range map[string]string{"0.0.0.0": "::1", "::": "127.0.0.1"} {
		o := twoMachines(t)
		o.Addresses[1].Host = host
		near := start(t, o, 0)
		o.Listen = listen
		start(t, o, 1).Answer(echo)
		if _, err := near.Ask(t.Context(), 1, nil); err != nil {
			t.Errorf("listening on %s, at %s: %v", listen, host, err)
		}
	}
}

func TestALinkLocalAddressIsRefusedAsSuch(t *testing.T) {
	o := twoMachines(t)
	for _, o.Listen = range []string{"fe80::1", "[fe80::1%eth0]", "[fe80::1%eth0]:7000"} {
		if _, err := o.bindAddress(); err == nil || !strings.Contains(err.Error(), "link-local") {
			t.Errorf("%s: %v", o.Listen, err)
		}
	}
}
