package virtual

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
)

func newWorld(nodes int, latency time.Duration, keep func(*Snapshot) error) *World {
	o := Options{Unaligned: true, Keep: keep}
	for range nodes {
		o.Lines = append(o.Lines, transporttest.UniformLine(latency, 8000))
	}
	return New(o)
}

func play(t *testing.T, w *World, script func(id int, l *Link)) {
	var all sync.WaitGroup
	for id, l := range w.links {
		all.Go(func() {
			defer l.Leave()
			if l.Start(t.Context()) == nil {
				script(id, l)
			}
		})
	}
	all.Wait()
}

func send(l *Link, to, round, size int) {
	f := wire.New(wire.Header{Kind: wire.Model, Round: round}, size)
	f.Payload = append(f.Payload, make([]byte, size)...)
	l.Send(to, f)
	f.Release()
}

func TestTiesGoBySenderAndAFrameBeatsItsDeadline(t *testing.T) {
	var got []int
	play(t, newWorld(5, time.Hour, nil), func(id int, l *Link) {
		if id > 0 {
			send(l, 0, 0, 0)
			send(l, 0, 1, 0)
			return
		}
		if _, err := l.ReceiveUntil(t.Context(), time.Minute); !errors.Is(err, ErrDeadline) || l.Now() != time.Minute {
			t.Errorf("at %v: %v", l.Now(), err)
		}
		for e, err := l.ReceiveUntil(t.Context(), time.Hour); err == nil; e, err = l.ReceiveUntil(t.Context(), time.Hour) {
			got = append(got, 10*e.From+e.Frame.Round)
		}
	})
	if want := []int{10, 11, 20, 21, 30, 31, 40, 41}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestAWaitThatNothingCanEndFails(t *testing.T) {
	play(t, newWorld(2, 0, nil), func(_ int, l *Link) {
		if _, err := l.Receive(t.Context()); !errors.Is(err, ErrStuck) {
			t.Error(err)
		}
	})
}

func TestTheClockEndsBeforeItWouldOverflow(t *testing.T) {
	const longestRound = 10000 * 24 * time.Hour
	play(t, newWorld(1, 0, nil), func(_ int, l *Link) {
		var err error
		for round := 0; round < 12 && err == nil; round++ {
			err = l.Sleep(t.Context(), l.Now()+longestRound)
		}
		if !errors.Is(err, ErrTooLong) || l.Now() != 3*longestRound {
			t.Errorf("at %v: %v", l.Now(), err)
		}
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	play(t, newWorld(2, 0, nil), func(id int, l *Link) {
		if id == 0 {
			_, err := l.Receive(ctx)
			ended <- err
			return
		}
		_ = l.Sleep(t.Context(), time.Second) // the other is then waiting
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

// chatter has nodes send to random others at random times, and returns all that each has read, and when.
// A node goes on from the rounds in its history, and joins every snapshot. Node 0 begins one at every fifth round.
func chatter(t *testing.T, w *World, seed int, histories [][]string) [][]string {
	const rounds = 20
	play(t, w, func(id int, l *Link) {
		for round := len(histories[id]); round < rounds; round++ {
			if open, lacking := l.Invited(); lacking || !open && id == 0 && round%5 == 4 {
				_ = l.Saved(round)
			}
			r := rand.New(rand.NewPCG(uint64(seed), uint64(100*id+round)))
			send(l, (id+1+r.IntN(3))%4, round, 50*r.IntN(3))
			until := l.Now() + time.Duration(r.IntN(2+3*id))*50*time.Millisecond
			read := ""
			for e, err := l.ReceiveUntil(t.Context(), until); err == nil; e, err = l.ReceiveUntil(t.Context(), until) {
				read += fmt.Sprintln(l.Now(), e.From, e.Frame.Round, len(e.Frame.Payload))
			}
			histories[id] = append(histories[id], read)
		}
		_ = l.Finish(rounds)
	})
	return histories
}

func TestEverySnapshotResumesToTheSameHistory(t *testing.T) {
	for seed := range 30 {
		latency := time.Duration(seed%3) * 50 * time.Millisecond
		var files [][]byte
		keep := func(s *Snapshot) error {
			var file bytes.Buffer
			err := s.Save(&file)
			files = append(files, file.Bytes())
			return err
		}
		want := chatter(t, newWorld(4, latency, keep), seed, make([][]string, 4))
		// The snapshots of resumed runs are tried too, as they must carry on what the first had to leave out.
		for i := 0; i < min(len(files), 8); i++ {
			s := new(Snapshot)
			w := newWorld(4, latency, keep)
			if err := errors.Join(s.Restore(bytes.NewReader(files[i])), w.Resume(s)); err != nil {
				t.Fatal(err)
			}
			var histories [][]string
			for id, whole := range want {
				histories = append(histories, slices.Clone(whole[:s.Round(id)]))
			}
			if got := chatter(t, w, seed, histories); !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("seed %d, snapshot %d:\n%q\nwant\n%q", seed, i, got, want)
			}
		}
		if len(files) < 8 {
			t.Errorf("seed %d has %d snapshots", seed, len(files))
		}
	}
}
