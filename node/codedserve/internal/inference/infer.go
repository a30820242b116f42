package inference

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
)

// capacity is what the requests that are being worked on share.
type capacity struct {
	requests chan struct{} // holds a token for each
	// rows counts those that are decoded. A large sample counts as several, so that all take at most maxValues.
	rows *semaphore.Weighted
}

func newCapacity() capacity {
	return capacity{requests: make(chan struct{}, maxRequests), rows: semaphore.NewWeighted(MaxQueries)}
}

// infer counts as a request only while the server works: after the body has come, and until the answer is ready.
func (m Model) infer(r *http.Request, room capacity) (encoded, error) {
	c := clientOf(r)
	body, err := readBody(r)
	if err != nil {
		c.release() // now, because the rest of the body may be waited for before the error is sent
		return encoded{}, err
	}
	select {
	case room.requests <- struct{}{}:
		defer func() { <-room.requests }()
	default:
		return encoded{}, errBusy(fmt.Errorf("%d requests are under way, which is the limit", maxRequests))
	}
	if !c.setWorking(true) {
		return encoded{}, net.ErrClosed
	}
	defer c.setWorking(false)
	asked, err := m.parseRequest(body, r.Header.Get(lengthHeader))
	if err != nil {
		return encoded{}, err
	}
	answers, notes, err := m.answer(r.Context(), asked.inputs, room)
	if err != nil {
		return encoded{}, err
	}
	reply, err := m.encode(asked, answers, strings.Join(notes, "; "))
	if err != nil {
		return encoded{}, problem{http.StatusInternalServerError, err}
	}
	// The answer takes the body's place until the client has read it. One that is larger than any body, as
	// from a model with thousands of classes, must still be able to fit.
	size := min(len(reply.body), maxBody)
	return reply, c.hold(size, size)
}

func errBusy(cause error) error {
	return problem{http.StatusServiceUnavailable, fmt.Errorf("%w; try again", cause)}
}

// answer waits until there is room for a request's rows, and then has the model answer them.
func (m Model) answer(ctx context.Context, inputs []tensor, room capacity) (answers []Answer, notes []string, err error) {
	b, err := m.batchOf(inputs)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	const valuesPerRow = maxValues / MaxQueries
	weight := int64(min(max(b.rows, (b.rows*m.width()+b.scratch)/valuesPerRow), MaxQueries))
	if err := room.rows.Acquire(ctx, weight); err != nil {
		return nil, nil, errBusy(err)
	}
	defer room.rows.Release(weight)
	values, notes, err := b.decode()
	if err != nil {
		return nil, nil, err
	}
	answers, err = m.Infer(ctx, slices.Collect(slices.Chunk(values, m.width())))
	if err != nil {
		return nil, nil, errBusy(err)
	}
	if row := slices.IndexFunc(answers, func(a Answer) bool { return a.Logits == nil }); row >= 0 {
		err := fmt.Errorf("row %d gives no finite logits; are its values scaled as in training?", row)
		return nil, nil, problem{http.StatusUnprocessableEntity, err}
	}
	return answers, notes, nil
}
