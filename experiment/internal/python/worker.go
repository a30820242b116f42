package python

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
)

// worker is the connection to one Python process.
type worker struct {
	config    *configs.Config
	questions *questions
	// seat is held by the node whose turn it is. See learning.Remote.
	seat chan struct{}

	requests, replies *os.File
	process           *process // nil for a script, which outlives us
	runtime           string

	mu      sync.Mutex // one call at a time, which has the memory to itself
	writer  *bufio.Writer
	reader  *bufio.Reader
	memory  *memory
	failure error // once set, the two sides are out of step for good
}

func newWorker(c *configs.Config, q *questions, requests, replies *os.File, m *memory) *worker {
	return &worker{
		config: c, questions: q, seat: make(chan struct{}, 1), requests: requests, replies: replies,
		writer: bufio.NewWriterSize(requests, 1<<16), reader: bufio.NewReader(replies), memory: m,
	}
}

// greet checks that Python has started with the right package, and has it import the user's code.
func (w *worker) greet(ctx context.Context, s setup) error {
	hello, err := w.call(ctx, call{})
	if err != nil {
		return mode.Blame(w.config, "python.interpreter", "%s cannot run a learner: %w", w.interpreter(), err)
	}
	if hello.Protocol != protocol {
		return fmt.Errorf("the package starling of %s is of another release than this command; install the two together",
			w.interpreter())
	}
	ready, err := w.call(ctx, call{request: request{Do: "setup", Setup: &s}})
	if err != nil {
		return mode.Blame(w.config, "python.learner", "python.learner cannot be loaded: %w", err)
	}
	w.runtime = ready.Runtime
	return nil
}

func (w *worker) interpreter() string {
	if w.process == nil {
		return "the script"
	}
	return w.process.path
}

// call is one request, with what goes with it. Without a request, it only waits for a reply.
type call struct {
	request
	body []byte
	// in is put in the shared memory before the call, and out is taken from it afterwards.
	in, out []float32
}

// call waits for its turn, and then for the reply. If ctx ends first, the worker is given up.
func (w *worker) call(ctx context.Context, c call) (reply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil {
		return reply{}, w.failure
	}
	defer context.AfterFunc(ctx, w.abandon)()
	vector, err := w.memory.floats(max(len(c.in), len(c.out)))
	if err != nil {
		return reply{}, fmt.Errorf("sharing memory with Python: %w", err)
	}
	copy(vector, c.in)
	c.Vector = c.in != nil
	r, err := w.converse(c)
	if err != nil {
		w.failure = w.explain(ctx, err)
		return reply{}, w.failure
	}
	if r.Error != "" {
		return reply{}, errors.New(strings.TrimRight(r.Error, "\n"))
	}
	copy(c.out, vector)
	return r, nil
}

// converse sends a request, and answers the worker's questions until its reply comes.
func (w *worker) converse(c call) (reply, error) {
	if c.Do != "" {
		if err := send(w.writer, c.request, len(c.body), content(c.body)); err != nil {
			return reply{}, err
		}
	}
	for {
		r, err := receive(w.reader)
		if err != nil || r.Ask == "" {
			return r, err
		}
		if err := w.questions.answer(w.writer, r); err != nil {
			return reply{}, err
		}
	}
}

// explain says why a pipe has failed.
func (w *worker) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errGarbled):
		return fmt.Errorf("its Python worker is out of order: %w", err)
	case w.process == nil:
		return errors.New("the script has left the run")
	}
	return w.process.death()
}

// abandon ends a call that is under way, wherever the user's code is.
func (w *worker) abandon() {
	w.hangUp()
	if w.process != nil {
		w.process.kill()
	}
}

func (w *worker) hangUp() {
	_ = w.requests.Close()
	_ = w.replies.Close()
}

// close hangs up, which tells the worker to exit.
func (w *worker) close() {
	w.hangUp()
	if w.process != nil {
		w.process.end()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = errors.New("the run has ended")
	w.memory.close()
}
