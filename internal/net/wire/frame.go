// Package wire defines the frames that nodes exchange.
//
// A frame is one byte that gives the header's length, the header as a msgpack array
// [kind, round, degree, payload length], and the payload as raw bytes.
package wire

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// Version changes whenever two builds could no longer take part in one run.
const Version = 4

// Kind says what a frame is for.
type Kind uint8

// The kinds. Their values are on the wire.
const (
	// Beat and IdleBeat belong to the transport. Round counts the frames received so far.
	// The sender of an IdleBeat has no use for the link at present.
	Beat Kind = iota
	IdleBeat

	// At says that the sender will send nothing for rounds before Round, and Past for Round too.
	At
	Past
	// Missed says that the sender rejected the receiver's Model of Round. From a worker, it says that
	// the Job of Round will have no Result, and from a coordinator, that the worker's jobs need none.
	Missed
	// Save tells a worker to take its checkpoint of Round rounds, and Stop to end there too.
	Save
	Stop
	// Rewind tells a worker to forget all but the first Round rounds. It answers At.
	Rewind
	// End says that a gossip peer has stopped after Round rounds, and will send no more models.
	End
	// Want asks for a gossip peer's whole model, of Round or later. Copy is the answer.
	Want
	Copy

	// Model is a gossip peer's message. Job goes to a worker, and Result comes back.
	Model
	Job
	Result
	// Filler is traffic that nobody reads.
	Filler

	// Dropped takes the place of a frame of Round that a simulated fault has lost, so that nobody waits for that.
	Dropped
	// Taken tells a gossip peer that does not wait that one more of its models has arrived.
	Taken
	kinds
)

// Counted reports whether frames of this kind are part of the algorithm, and so of bytes_sent.
func (k Kind) Counted() bool { return k >= Model && k <= Filler }

// Header is the fixed part of a frame.
type Header struct {
	Kind   Kind
	Round  int
	Degree int // of the sender, in a Model; the step of the search, in a Want; the bytes lost, in a Dropped
}

// Frame is a message with a reference count, so that one payload can go to many
// receivers and then be reused. Once it is sent, nobody may change it.
type Frame struct {
	Header
	Payload []byte

	holders atomic.Int32
	pool    *sync.Pool
}

// pools holds spare frames by the magnitude of their size.
var pools [bits.UintSize + 1]sync.Pool

// New returns a frame, held once, whose empty payload has room for size bytes.
func New(h Header, size int) *Frame {
	pool := &pools[bits.Len(uint(size))]
	f, _ := pool.Get().(*Frame)
	if f == nil {
		f = &Frame{pool: pool}
	}
	if cap(f.Payload) < size {
		f.Payload = make([]byte, 0, size+size/32) // sizes vary a little from round to round
	}
	f.Header = h
	f.Payload = f.Payload[:0]
	f.holders.Store(1)
	return f
}

// Hold adds a holder, who must call Release.
func (f *Frame) Hold() *Frame {
	f.holders.Add(1)
	return f
}

// Shared reports whether the frame has a holder besides the caller.
func (f *Frame) Shared() bool { return f.holders.Load() > 1 }

// Release gives up one hold. After the last, the frame's memory is reused.
func (f *Frame) Release() {
	holders := f.holders.Add(-1)
	switch {
	case holders == 0:
		f.pool.Put(f)
	case holders < 0:
		panic("wire: a frame was released twice")
	}
}

// Load returns the bytes for which the frame takes up a simulated link. A bare header counts for none,
// so that the word to save a checkpoint cannot change when anything else arrives.
func (f *Frame) Load() int {
	switch {
	case f.Kind == Dropped:
		return f.Degree
	case len(f.Payload) == 0:
		return 0
	}
	return f.Size()
}
