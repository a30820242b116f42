package codedserve

import (
	"context"
	"errors"
	"time"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/node/codedserve/internal/inference"
)

// maxOutstanding is how many queries may be unanswered at once.
const maxOutstanding = inference.MaxQueries

// clientRole is what the load generator and the gateway have in common.
type clientRole struct {
	*role.Node
	stateless
	*options
}

func (*clientRole) Answer(transport.Event) {}

// receive returns the next answer and its query's number.
func (c *clientRole) receive(ctx context.Context, deadline time.Time) (int, inference.Answer, error) {
	for {
		e, err := c.Receive(ctx, deadline)
		switch {
		case err != nil:
			return 0, inference.Answer{}, err
		case e.Kind == transport.Lost:
			return 0, inference.Answer{}, errors.New("the client lost the front end")
		case e.Kind == transport.Received:
			defer e.Frame.Release()
			tag, logits, _ := unpack(e.Frame, c.outputs()) // there are none if no worker could answer
			return e.Frame.Round, inference.Answer{Logits: logits, Reconstructed: tag == tagEstimate}, nil
		}
	}
}
