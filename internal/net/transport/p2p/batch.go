package p2p

import (
	"bytes"
	"crypto/tls"
	"net"
	"sync"
)

// A relayed byte is encrypted three times, and TLS writes each record of 16 KiB by itself. On a fast line those
// writes cost more than the encryption. So between sites, a message of the multiplexer leaves in one write.
const (
	trunkMessage = 64 << 10
	// circuitMessage fits one message of a trunk, with the headers of its TLS records.
	circuitMessage = trunkMessage - 256
)

var batches = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// batcher lies below TLS, and gathers the records of one write.
type batcher struct {
	net.Conn
	mu    sync.Mutex    // TLS also writes by itself, as when it renews its keys
	batch *bytes.Buffer // nil unless records are being gathered
}

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batch != nil {
		return b.batch.Write(p)
	}
	return b.Conn.Write(p)
}

// writeThrough encrypts p on the connection above, and sends all its records at once. One goroutine may call it at a time.
func (b *batcher) writeThrough(above *tls.Conn, p []byte) (int, error) {
	batch := batches.Get().(*bytes.Buffer)
	defer batches.Put(batch)
	batch.Reset()
	b.mu.Lock()
	b.batch = batch
	b.mu.Unlock()

	_, err := above.Write(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.batch = nil
	if err == nil {
		_, err = b.Conn.Write(batch.Bytes())
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
