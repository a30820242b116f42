package inference

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener without sockets, so that a server can run on a fake clock.
type pipes struct {
	t        *testing.T
	incoming chan net.Conn
	closed   <-chan struct{}
	close    func()
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.incoming:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.close()
	return nil
}

func (*pipes) Addr() net.Addr { return &net.TCPAddr{} }

func servePipes(t *testing.T, m Model) *pipes {
	open, closeIt := context.WithCancel(context.Background())
	p := &pipes{t: t, incoming: make(chan net.Conn), closed: open.Done(), close: closeIt}
	go func() { _ = Serve(t.Context(), context.Background(), p, m) }()
	return p
}

// send opens a connection, and returns once the server has done all that it can with the texts.
func (p *pipes) send(texts ...[]byte) net.Conn {
	ours, theirs := net.Pipe()
	p.t.Cleanup(func() { _ = ours.Close() })
	p.incoming <- theirs
	go func() {
		for _, text := range texts {
			_, _ = ours.Write(text) // it may be refused or cut off
		}
	}()
	synctest.Wait()
	return ours
}

func header(length int) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", infer, length)
}

// padded returns a good request of a length.
func padded(length int) []byte {
	text := input("[4]", "FP32", "[1,2,3,4]")
	return []byte(text + strings.Repeat(" ", length-len(text)))
}

// status returns that of the answer, or 0 if the connection ends without one.
func status(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// expectAnswer fails unless a request gets a status with no wait on the fake clock, so without any timeout's help.
func (p *pipes) expectAnswer(body []byte, want int) {
	p.t.Helper()
	start := time.Now()
	got := status(p.send(header(len(body)), body))
	if got != want || time.Since(start) > 0 {
		p.t.Errorf("a body of %d bytes: status %d after %v, want %d", len(body), got, time.Since(start), want)
	}
}

func TestStalledClientsStarveNobody(t *testing.T) {
	for name, text := range map[string][]byte{
		"in the header":      header(100)[:20],
		"in the body":        append(header(maxBody), '{'),
		"before the reading": append(header(100), padded(100)...),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := servePipes(t, echo)
				first := p.send(text)
				time.Sleep(time.Millisecond)
				for range maxConnections - 1 {
					p.send(text)
				}
				p.expectAnswer(padded(100), http.StatusOK)
				start := time.Now()
				if got := status(first); got != 0 || time.Since(start) > 0 {
					t.Errorf("the oldest connection was not the one to make room: status %d", got)
				}
			})
		})
	}
}

func TestSlowUploadsGiveUpTheirMemoryOnlyWhenItIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t, echo)
		large := padded(maxBody - 1)
		stall := func() net.Conn { return p.send(header(len(large)), large[:len(large)-1]) }
		finish := func(conn net.Conn) int {
			_, _ = conn.Write(large[len(large)-1:])
			return status(conn)
		}
		var uploads []net.Conn
		for range maxHeld / maxBody {
			uploads = append(uploads, stall())
			time.Sleep(time.Millisecond)
		}
		// They fill the memory, and are not slow yet. One as large is refused, and a small one is not.
		p.expectAnswer(large, http.StatusServiceUnavailable)
		p.expectAnswer(padded(100), http.StatusOK)
		stall()
		time.Sleep(slowAfter)
		p.expectAnswer(large, http.StatusOK)

		for i, want := range []int{0, 0, http.StatusOK} {
			if got := finish(uploads[i]); got != want {
				t.Errorf("upload %d: status %d, want %d", i, got, want)
			}
		}
		if got := status(uploads[3]); got != http.StatusRequestTimeout {
			t.Errorf("an upload that never ends: status %d", got)
		}
	})
}

func TestARequestThatIsWorkedOnIsNeverCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := echo
		m.Infer = func(ctx context.Context, inputs [][]float32) ([]Answer, error) {
			time.Sleep(5 * time.Second)
			return echo.Infer(ctx, inputs)
		}
		p := servePipes(t, m)
		oldest := p.send(header(100), padded(100))
		time.Sleep(2 * slowAfter)
		for range maxConnections {
			p.send()
		}
		if got := status(oldest); got != http.StatusOK {
			t.Errorf("status %d", got)
		}
	})
}

func TestAnAnswerTakesTheBodysPlaceUntilItIsRead(t *testing.T) {
	ctx := newClients().admit(t.Context(), nil)
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, infer, bytes.NewReader(padded(5000)))
	reply, err := echo.infer(r, newCapacity())
	if held := clientOf(r).pool.held; err != nil || held != len(reply.body) {
		t.Errorf("%d bytes are held for an answer of %d; error %v", held, len(reply.body), err)
	}
}
