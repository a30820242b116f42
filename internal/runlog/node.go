package runlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	// Logs are written in batches, and are closed between them, so that ten thousand nodes hold no descriptors.
	flushInterval = time.Second
	flushBytes    = 64 << 10
	// maxEvents bounds what one process adds to a node's events.
	maxEvents = 10_000
)

// logs are the files that a resume cuts back to its checkpoint. Events are never cut.
var logs = []string{MetricsFile, SharedFile, QueriesFile}

// Node is one node's folder. It serves one goroutine at a time.
type Node struct {
	Dir string
	// Layout is that of the roster, or "". Checkpoints record it.
	Layout string

	pending     map[string][]byte
	sizes       map[string]int64 // with what is pending
	flushed     time.Time
	events      int
	checkpoints []int
}

// NewNode returns the folder of a node, by its id or name, without touching the disk.
func NewNode(run string, node any) *Node {
	return &Node{Dir: NodeDir(run, node), pending: map[string][]byte{}, sizes: map[string]int64{}}
}

// Exists reports whether an earlier run made the folder.
func (n *Node) Exists() bool { return exists(n.Dir) }

// Path returns the path of one of the node's files.
func (n *Node) Path(name string) string { return filepath.Join(n.Dir, name) }

// Size returns the length of a log.
func (n *Node) Size(log string) int64 { return n.sizes[log] }

// Append adds a record to a log.
func (n *Node) Append(log string, record []byte) error {
	n.pending[log] = append(n.pending[log], record...)
	n.sizes[log] += int64(len(record))
	if len(n.pending[log]) < flushBytes && time.Since(n.flushed) < flushInterval {
		return nil
	}
	return n.Flush()
}

// AppendJSON adds a line to a log.
func (n *Node) AppendJSON(log string, record any) error {
	line, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("%s: %w", n.Path(log), err)
	}
	return n.Append(log, append(line, '\n'))
}

// Event adds a line to events.jsonl at once.
func (n *Node) Event(e Event) error {
	n.events++
	if n.events > maxEvents {
		return nil
	}
	e.Time = time.Now().UTC().Format(time.RFC3339)
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return appendFile(n.Path(EventsFile), append(line, '\n'), false)
}

// Flush writes what is pending.
func (n *Node) Flush() error { return n.flush(false) }

func (n *Node) flush(durable bool) error {
	n.flushed = time.Now()
	for log, records := range n.pending {
		if len(records) == 0 && !durable {
			continue
		}
		n.pending[log] = records[:0] // even on failure: writing a part twice would damage the log
		if err := appendFile(n.Path(log), records, durable); err != nil {
			return err
		}
	}
	return nil
}

// Writers is the most files that nodes write at once. Each takes a descriptor and a thread.
const Writers = 32

var writers = make(chan struct{}, Writers)

// takeTurn waits until fewer than Writers files are being written.
func takeTurn() (done func()) {
	writers <- struct{}{}
	return func() { <-writers }
}

func appendFile(path string, content []byte, durable bool) error {
	defer takeTurn()()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return textfile.Blame(path, err)
	}
	_, err = f.Write(content)
	if err == nil && durable {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err != nil {
		return textfile.Blame(path, err)
	}
	return nil
}
