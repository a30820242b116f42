package socket

import (
	"crypto/tls"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// messageSize lets the largest write of a multiplexer, with its TLS headers, leave as one frame.
const messageSize = 66 << 10

// webStream is a net.Conn that carries its bytes in a WebSocket's binary messages.
type webStream struct {
	*websocket.Conn
	message io.Reader  // nil between two
	writing sync.Mutex // the library allows one writer at a time
}

func (s *webStream) Read(p []byte) (int, error) {
	for {
		if s.message == nil {
			_, message, err := s.NextReader()
			if _, closed := errors.AsType[*websocket.CloseError](err); closed {
				return 0, io.ErrUnexpectedEOF
			} else if err != nil {
				return 0, err
			}
			s.message = message
		}
		n, err := s.message.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		s.message = nil
		if n > 0 {
			return n, nil
		}
	}
}

func (s *webStream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *webStream) SetWriteDeadline(t time.Time) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Conn.SetWriteDeadline(t)
}

func (s *webStream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// Close skips TLS's closing message, which would wait five seconds for room in a socket that is stuck.
func (s *webStream) Close() error {
	if secured, ok := s.NetConn().(*tls.Conn); ok {
		return secured.NetConn().Close()
	}
	return s.Conn.Close()
}
