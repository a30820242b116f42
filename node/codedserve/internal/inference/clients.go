package inference

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// slowAfter is how long a client may take over a body or an answer before it counts as slow.
const slowAfter = time.Second

var errNoRoom = problem{
	http.StatusServiceUnavailable,
	fmt.Errorf("the requests under way hold %d MiB, which is the limit; try again", maxHeld>>20),
}

// clients shares out what a slow client could otherwise keep from the rest: connections, and memory
// for bodies and answers. Nobody is disturbed while there is enough. When there is not,
// a client that the server is waiting for is cut off, and the newcomer takes its place.
type clients struct {
	mu   sync.Mutex
	all  map[net.Conn]*client
	held int // by all of them, in bytes
}

// client is one connection. The fields after conn are guarded by pool.mu.
type client struct {
	pool *clients
	conn net.Conn

	held    int
	working bool      // it is the client's turn to wait, so it is never cut off
	since   time.Time // when the server began to wait for its header, its body, or its reading of the answer
}

func newClients() *clients { return &clients{all: map[net.Conn]*client{}} }

// clientKey is the key of a request's client in its context.
type clientKey struct{}

func clientOf(r *http.Request) *client { return r.Context().Value(clientKey{}).(*client) }

// admit is the server's ConnContext. At the limit, it cuts off the client that has been waited for longest.
func (p *clients) admit(ctx context.Context, conn net.Conn) context.Context {
	c := &client{pool: p, conn: conn, since: time.Now()}
	p.mu.Lock()
	var oldest *client
	if len(p.all) >= maxConnections {
		// There is always one, because at most maxRequests are working.
		oldest = p.worst(func(other *client) float64 { return 1 + c.since.Sub(other.since).Hours() })
		p.remove(oldest)
	}
	p.all[conn] = c
	p.mu.Unlock()
	if oldest != nil {
		_ = oldest.conn.Close()
	}
	return context.WithValue(ctx, clientKey{}, c)
}

// observe is the server's ConnState.
func (p *clients) observe(conn net.Conn, state http.ConnState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch c := p.all[conn]; {
	case c == nil: // it was cut off
	case state == http.StateClosed:
		p.remove(c)
	default:
		c.since = time.Now()
	}
}

// worst returns the client with the highest score above 0, among those that are not working, or nil.
func (p *clients) worst(score func(*client) float64) *client {
	var worst *client
	highest := 0.0
	for _, c := range p.all {
		if s := score(c); s > highest && !c.working {
			worst = c
			highest = s
		}
	}
	return worst
}

// remove frees a client's memory at once. Its handler lets go of that as soon as the connection is closed.
func (p *clients) remove(c *client) {
	delete(p.all, c.conn)
	p.held -= c.held
	c.held = 0
}

// hold sets how much memory the client has, on the way to a total that it expects to need.
//
// To make room it cuts off others, first those that have held the most for the longest. They must be
// slow, or hold more than that total. So a small request always finds room, if any is held by
// a client that is not working, while quick clients of one size do not keep cutting off each other.
func (c *client) hold(bytes, total int) error {
	var cut []*client
	defer func() { // after the lock is released
		for _, other := range cut {
			_ = other.conn.Close()
		}
	}()
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all[c.conn] == nil {
		return net.ErrClosed
	}
	now := time.Now()
	for p.held-c.held+bytes > maxHeld {
		worst := p.worst(func(other *client) float64 {
			waited := now.Sub(other.since)
			if other == c || (waited < slowAfter && other.held <= total) {
				return 0
			}
			return float64(other.held) * float64(waited+1)
		})
		if worst == nil {
			return errNoRoom
		}
		p.remove(worst)
		cut = append(cut, worst)
	}
	p.held += bytes - c.held
	c.held = bytes
	return nil
}

// release gives back all the client's memory.
func (c *client) release() { _ = c.hold(0, 0) }

// setWorking marks the start or the end of the server's own work on a request.
// It reports false if the client has been cut off, and so has no memory to be worked in.
func (c *client) setWorking(working bool) bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.working = working
	c.since = time.Now()
	return c.pool.all[c.conn] != nil
}
