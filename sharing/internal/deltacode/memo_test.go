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

func TestAMemoIsUsedOnlyForASenderWithSeveralReceivers(t *testing.T) {
	c := NewContext([]int{500})
	code := c.Encode(nil, randomVector(rand.New(rand.NewPCG(1, 2)), 500, 0.2, 2), new(Room))
	memo := NewMemo()
	for turn, receiver := range []int{1, 1, 2, 3, 1} {
		var room Room
		if err := memo.Decode(0, receiver, c, new(Vector), code, &room); err != nil {
			t.Fatal(err)
		}
		decodedAgain, kept := room.words != nil, len(memo.last) == 1
		if decodedAgain != (turn <= 2) || kept != (turn >= 2) {
			t.Errorf("turn %d: decoded %t, kept %t", turn, decodedAgain, kept)
		}
	}
}
