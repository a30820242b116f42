// Package sharing defines how a gossip peer turns its model into a message, and its
// neighbours' messages into a new model. It also holds the built-in strategies, a file each,
// whose rules are in docs/sharing.md.
//
// Implement [Strategy] to try a rule of your own, and hand its [Factory] to package experiment.
// Hand over a [Definition] instead to state its keys, sizes and needs as well. [BuiltIn] returns
// the definition of a built-in strategy, to call or to wrap.
package sharing

import (
	"errors"
	"fmt"
	"io"
)

// Strategy is one node's side of a sharing rule. It does no I/O of its own, and its
// methods are called one at a time: Share and then Merge, once a round.
//
// Rounds count from 0 and rise, but a node that was away skips some. The vector x holds
// the trainable parameters. It must not be kept after a call, nor may a payload. For runs
// to be repeatable, results may depend only on the Setup, the calls and the saved state.
type Strategy interface {
	// Share appends to dst the payload that goes to every neighbour, and returns the
	// result. It may add up to 16 bytes a parameter, plus 1 MiB. It must not change x.
	Share(dst []byte, round int, x []float32) ([]byte, error)

	// Merge updates x from this round's messages, which are in order of sender. A
	// neighbour's may be missing, and payloads are not checked before they get here.
	// To reject one, return a *MessageError with x and the state unchanged: Merge is
	// then called again without it. Any other error ends the run.
	Merge(round int, x []float32, received []Message) error

	// Save writes all state that lasts from one round to the next, for a checkpoint.
	Save(w io.Writer) error

	// Restore reads what Save wrote into a strategy that was just made.
	Restore(r io.Reader) error
}

// Resynchroniser is a Strategy whose messages build on earlier ones. A struct that embeds one as a
// Strategy hides its Missed, so wrap it with [Definition.Wrap].
type Resynchroniser interface {
	Strategy

	// Missed reports that a neighbour rejected one of this node's messages, for instance
	// because it lacks one before it. It is called between Share and Merge.
	Missed(neighbour int)
}

// Decoder is a Strategy whose messages tell the sender's whole vector, exactly or nearly. Only such a one works without
// the barrier, or with a robust rule. Those call Decode and Mix in place of Merge, and do the averaging themselves.
//
// Without the barrier, Decode is called whenever a message comes, and so is a Resynchroniser's Missed. A round may
// then pass without Share, whose rounds count only those with it.
type Decoder interface {
	Strategy

	// Decode takes a neighbour's next payload, and returns that neighbour's vector as far as it is known.
	// The caller only reads the result, and only while it keeps the payload, until the next one from that neighbour.
	// An error rejects the message, and must leave the state as it was.
	Decode(from int, payload []byte) ([]float32, error)

	// Mix ends a round. It passes average this node's vector as its neighbours know it, which average moves
	// towards theirs in place, and moves x likewise. It is also called with an average that moves nothing,
	// when a round's training is to count as having started from this x.
	Mix(x []float32, average func(own []float32))
}

// Message is what one neighbour shared.
type Message struct {
	From int
	// Weight is the neighbour's Metropolis-Hastings weight. What the weights of the
	// received messages leave of 1 is the node's own. Under weighting by samples,
	// the two ends of a link differ in the weight that they give each other.
	Weight  float64
	Payload []byte
}

// Factory makes the strategy of one node.
type Factory func(Setup) (Strategy, error)

// Setup is what a strategy is told about its node. Its slices and map are shared: do not change them.
type Setup struct {
	Node int
	// Seed is the run's seed, the same on every node.
	Seed int64
	// Initial is the vector that every node starts from.
	Initial []float32
	// Tensors names the parts of the vector, in order.
	Tensors []Tensor
	// Options is the config's [sharing.options] table. Under a Definition with Keys, it holds a
	// checked value for each of them.
	Options map[string]any
	// Observer is told which indices the node shares, if its Plan has ChoosesIndices. It is nil
	// unless they are logged. Call it through Observe.
	Observer func(indices []int32, scores []float32)
}

// Observe reports which indices go out, in rising order, and is called once in each Share. The scores
// that they were chosen by are nil, or one for every index that there is. Neither slice is kept.
func (s Setup) Observe(indices []int32, scores []float32) {
	if s.Observer != nil {
		s.Observer(indices, scores)
	}
}

// Tensor is a named run of the vector, in PyTorch's layout.
type Tensor struct {
	Name         string
	Shape        []int
	Offset, Size int
}

// MessageError rejects one neighbour's message, which then counts as missed.
type MessageError struct {
	From int
	Err  error
}

// Reject returns the MessageError that turns m down for a reason.
func (m Message) Reject(reason string) error { return &MessageError{m.From, errors.New(reason)} }

func (e *MessageError) Error() string { return fmt.Sprintf("message from node %d: %v", e.From, e.Err) }

// Unwrap returns the reason.
func (e *MessageError) Unwrap() error { return e.Err }

// Stateless supplies Save and Restore to a strategy that remembers nothing. Embed it.
type Stateless struct{}

// Save writes nothing.
func (Stateless) Save(io.Writer) error { return nil }

// Restore reads nothing.
func (Stateless) Restore(io.Reader) error { return nil }
