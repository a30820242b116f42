package sharing_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/sharingtest"
	"github.com/starling-learn/starling/sharing"
)

type repairer interface {
	Join(dst []byte, payloads [][]byte) []byte
	Snapshot(dst []byte) []byte
}

// repairs returns a network in which node 1 has shared four times, and the two payloads that stand for all four.
func repairs(t testing.TB, name string) (n *sharingtest.Network, sent [][]byte, both [][]byte) {
	d, _ := sharing.BuiltIn(name)
	n = sharingtest.Kite(t, d, nil)
	for round := range 4 {
		if round == 2 {
			n.Strategies[1].(sharing.Resynchroniser).Missed(0) // so that a keyframe is among them
		}
		sent = append(sent, n.Share(round, sharingtest.Training(round))[1])
	}
	sender := n.Strategies[1].(repairer)
	return n, sent, [][]byte{sender.Join(nil, sent), sender.Snapshot(nil)}
}

// stateAfter returns a fresh receiver's state after some payloads of node 1, and whether it took the last.
func stateAfter(t testing.TB, n *sharingtest.Network, payloads ...[]byte) (state []byte, taken bool) {
	receiver := n.NewStrategy(0)
	for round, payload := range payloads {
		taken = receiver.Merge(round, slices.Clone(n.Models[0]), []sharing.Message{{From: 1, Payload: payload}}) == nil
	}
	var saved bytes.Buffer
	if err := receiver.Save(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.Bytes(), taken
}

func TestARepairLeavesTheStateThatEveryMessageWouldHave(t *testing.T) {
	for _, name := range []string{"delta", "lowrank", "choco"} {
		n, sent, both := repairs(t, name)
		want, _ := stateAfter(t, n, sent...)
		untouched, _ := stateAfter(t, n)
		for kind, repair := range both {
			if got, taken := stateAfter(t, n, repair); !taken || !bytes.Equal(got, want) {
				t.Errorf("%s: repair %d leaves another state", name, kind)
			}
			if got, taken := stateAfter(t, n, repair[:len(repair)-1]); taken || !bytes.Equal(got, untouched) {
				t.Errorf("%s: repair %d was cut short, and had an effect", name, kind)
			}
		}
	}
}

func FuzzRepair(f *testing.F) {
	_, _, both := repairs(f, "delta")
	for _, repair := range both {
		f.Add(repair)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		delta, _ := sharing.BuiltIn("delta")
		n := sharingtest.Kite(t, delta, nil)
		untouched, _ := stateAfter(t, n)
		if state, taken := stateAfter(t, n, payload); !taken && !bytes.Equal(state, untouched) {
			t.Error("a rejected payload had an effect")
		}
	})
}

func TestDecodeAndMixDoWhatMergeDoes(t *testing.T) {
	for _, name := range []string{"full", "delta"} {
		d, _ := sharing.BuiltIn(name)
		merging, mixing := sharingtest.Kite(t, d, nil), sharingtest.Kite(t, d, nil)
		merging.Round(0, sharingtest.Training(0))
		payloads := mixing.Share(0, sharingtest.Training(0))
		for node, x := range mixing.Models {
			decoder := mixing.Strategies[node].(sharing.Decoder)
			decoder.Mix(x, func(own []float32) {
				before := slices.Clone(own)
				for _, m := range mixing.Inbox(0, node, payloads) {
					theirs, err := decoder.Decode(m.From, m.Payload)
					if err != nil {
						t.Fatal(err)
					}
					for i := range own {
						own[i] += float32(m.Weight) * (theirs[i] - before[i])
					}
				}
			})
			near := func(a, b float32) bool { return max(a-b, b-a) < 1e-5 }
			if !slices.EqualFunc(x, merging.Models[node], near) {
				t.Errorf("%s: node %d ends elsewhere", name, node)
			}
		}
	}
}

func TestAWrapperIsADecoderOnlyIfItSaysSo(t *testing.T) {
	delta, _ := sharing.BuiltIn("delta")
	hiding := delta.Wrap("hiding", func(inner sharing.Strategy, _ sharing.Setup) (sharing.Strategy, error) {
		return struct{ sharing.Strategy }{inner}, nil
	})
	showing := delta.Wrap("showing", func(inner sharing.Strategy, _ sharing.Setup) (sharing.Strategy, error) {
		return struct{ sharing.Decoder }{inner.(sharing.Decoder)}, nil
	})
	for _, d := range []sharing.Definition{hiding, showing} {
		strategy := sharingtest.Kite(t, d, nil).Strategies[0]
		_, decodes := strategy.(sharing.Decoder)
		_, resynchronises := strategy.(sharing.Resynchroniser)
		if decodes != (d.Name == "showing") || !resynchronises {
			t.Errorf("%s: a Decoder %t, a Resynchroniser %t", d.Name, decodes, resynchronises)
		}
	}
}
