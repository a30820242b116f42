package deltacode

import (
	"math/rand/v2"
	"sync"
	"testing"
)

// Receivers at once get one of a few codes, good or cut short, in contexts that differ in a sign, an age or their size.
func TestAMemoGivesEachReceiverWhatItWouldGetAlone(t *testing.T) {
	const size = 500
	r := rand.New(rand.NewPCG(1, 2))
	contexts := []*Context{NewContext([]int{size}), NewContext([]int{size}), NewContext([]int{size}), NewContext([]int{size - 1})}
	contexts[1].history[7] = 0xff
	contexts[2].history[7] = 0
	var codes [][]byte
	for range 2 {
		v := randomVector(r, size, 1, 2)
		code := contexts[0].Encode(nil, v, new(Room))
		codes = append(codes, code, code[:len(code)-1], nil)
	}
	memo := NewMemo()
	var receivers sync.WaitGroup
	for receiver := range 3 {
		receivers.Go(func() {
			r := rand.New(rand.NewPCG(3, uint64(receiver)))
			var got, want Vector
			var room Room
			for range 500 {
				c, code := contexts[r.IntN(len(contexts))], codes[r.IntN(len(codes))]
				wantErr := c.Decode(&want, code, &room)
				err := memo.Decode(r.IntN(2), receiver, c, &got, code, &room)
				if (err == nil) != (wantErr == nil) || err == nil && !equal(&got, &want) {
					t.Errorf("receiver %d gets another vector, or the error %v for %v", receiver, err, wantErr)
					return
				}
				clear(got.Grades) // the vector is the receiver's own
			}
		})
	}
	receivers.Wait()
}

func TestAMemoKeepsTwoVectorsOfASenderThatTwoNodesUse(t *testing.T) {
	c := NewContext([]int{500})
	r := rand.New(rand.NewPCG(1, 2))
	memo := NewMemo()
	send := func() []byte { return memo.Encode(0, c, []byte{9}, randomVector(r, 500, 0.2, 2), new(Room))[1:] }
	expect := func(name string, sender, receiver int, code []byte, wantDecoded bool) {
		var room Room
		var got, want Vector
		if memo.Decode(sender, receiver, c, &got, code, &room) != nil || c.Decode(&want, code, new(Room)) != nil {
			t.Fatalf("%s is refused", name)
		}
		if decoded := room.words != nil; decoded != wantDecoded || !equal(&got, &want) {
			t.Errorf("%s: decoded anew %t, right %t", name, decoded, equal(&got, &want))
		}
	}
	first := send()
	expect("what was sent before anyone listened", 0, 1, first, true)
	expect("the same for another", 0, 2, first, false)
	second, third := send(), send()
	expect("the last but one", 0, 1, second, false)
	expect("the last", 0, 1, third, false)
	expect("an older one", 0, 1, first, true)
	for range 2 {
		expect("what only one node gets from elsewhere", 7, 1, first, true)
	}
}
