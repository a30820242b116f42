package p2p

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/starling-learn/starling/internal/net/transport"
)

// echo replies with the number of the machine that asks, and its request.
func echo(machine int, request []byte) []byte { return append(fmt.Append(nil, machine), request...) }

func TestMachinesAskAndAnswer(t *testing.T) {
	o := twoMachines(t)
	networks := []*Network{start(t, o, 0), start(t, o, 1)}
	if _, err := networks[0].Ask(t.Context(), 1, nil); err == nil || err.Error() != "it is not ready" {
		t.Errorf("before Answer: %v", err)
	}
	for machine, n := range networks {
		networks[1-machine].Answer(echo)
		for _, size := range []int{0, 300, 5 << 20} {
			request, heard := bytes.Repeat([]byte{'x'}, size), n.Heard(1-machine)
			reply, err := n.Ask(t.Context(), 1-machine, request)
			if err != nil || !bytes.Equal(reply, echo(machine, request)) {
				t.Fatalf("%d bytes: got %d, error %v", size, len(reply), err)
			}
			if n.Heard(1-machine) <= heard+int64(size) {
				t.Errorf("%d bytes were not heard", size)
			}
		}
	}
	_ = networks[1].Close()
	_, _ = networks[0].Ask(t.Context(), 1, nil) // this may still find the old connection
	if _, err := networks[0].Ask(t.Context(), 1, nil); !errors.Is(err, transport.ErrRefused) {
		t.Errorf("after it closed: %v", err)
	}
}
