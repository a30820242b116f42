// Package ledger stores a node's secret for differential privacy, and the rounds in which it has used it.
//
// The file's first line is the Terms as JSON. Each later line is a round, from 0, and a digest of what that round
// began with. A resume cuts the other logs back to its checkpoint, but never this one: what was sent stays sent.
package ledger

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// File is the ledger's name in a node's folder.
const File = "privacy.secret"

const format = 1

// Terms is what is settled before a node's first step.
type Terms struct {
	Secret []byte  `json:"secret"` // 32 bytes
	Noise  float64 `json:"noise"`
	// Turns is the most rounds that the budget pays for. It is 0 if there is no budget.
	Turns int `json:"turns,omitempty"`
	// Samples is a fingerprint of the node's training samples. A coordinator has none.
	Samples string `json:"samples,omitempty"`
}

type header struct {
	Format int `json:"format"`
	Terms
}

// Digest stands for all that a round's result depends on, apart from the node's samples and its secret.
type Digest [16]byte

// Ledger is one node's. It serves one goroutine at a time.
type Ledger struct {
	Terms
	// Volatile keeps Record from waiting for the disk. It is for a secret that protects nothing.
	Volatile bool

	path   string
	rounds map[int]Digest
	end    int   // the round after the highest
	size   int64 // of the file's whole lines; 0 if there is no file yet
}

// New returns a ledger without rounds. It is on the disk only after Commit.
func New(path string, terms Terms) *Ledger {
	return &Ledger{Terms: terms, path: path, rounds: map[int]Digest{}}
}

// Read returns a stored ledger. If there is none, the error matches fs.ErrNotExist.
func Read(path string) (*Ledger, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, textfile.Blame(path, err)
	}
	// A line without its end was being written at a crash, so its round never began.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	first, rest, _ := strings.Cut(string(text), "\n")
	var h header
	err = json.Unmarshal([]byte(first), &h)
	if h.Format > format {
		return nil, fmt.Errorf("%s has the format %d, and this Starling reads only %d; use a newer one", path, h.Format, format)
	}
	if err != nil || h.Format != format || len(h.Secret) != 32 || h.Noise <= 0 || h.Turns < 0 {
		return nil, errDamaged(path, 1)
	}
	l := New(path, h.Terms)
	l.size = int64(len(text))
	for line := range strings.Lines(rest) {
		round, digest, sound := parseLine(line)
		if _, twice := l.rounds[round]; !sound || twice {
			return nil, errDamaged(path, len(l.rounds)+2)
		}
		l.add(round, digest)
	}
	return l, nil
}

func errDamaged(path string, line int) error {
	return fmt.Errorf("%s:%d: the line is damaged, so what this node has spent of its privacy is not known; "+
		"put back a copy that has all of its rounds, or start a new run", path, line)
}

func parseLine(line string) (round int, d Digest, sound bool) {
	number, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
	parsed, numberErr := strconv.ParseUint(number, 10, 30)
	decoded, digestErr := hex.DecodeString(digits)
	copy(d[:], decoded)
	return int(parsed), d, numberErr == nil && digestErr == nil && len(decoded) == len(d)
}

func (l *Ledger) add(round int, d Digest) {
	l.rounds[round] = d
	l.end = max(l.end, round+1)
}

// Commit makes the file ready for Record. It stores a new ledger, or takes a torn line off a stored one.
func (l *Ledger) Commit() error {
	if l.size > 0 {
		if err := errors.Join(os.Truncate(l.path, l.size), os.Chmod(l.path, 0o600)); err != nil {
			return textfile.Blame(l.path, err)
		}
		return nil
	}
	line, err := json.Marshal(header{format, l.Terms})
	if err != nil {
		return err
	}
	line = append(line, '\n')
	l.size = int64(len(line))
	return atomicfile.WriteSecret(l.path, line)
}

// Lookup returns what was recorded for a round.
func (l *Ledger) Lookup(round int) (d Digest, recorded bool) {
	d, recorded = l.rounds[round]
	return d, recorded
}

// Len counts the recorded rounds.
func (l *Ledger) Len() int { return len(l.rounds) }

// End returns the round after the highest that is recorded, or 0.
func (l *Ledger) End() int { return l.end }

// Record adds a round, and returns when that is on the disk.
func (l *Ledger) Record(round int, d Digest) error {
	f, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return textfile.Blame(l.path, err)
	}
	n, err := fmt.Fprintf(f, "%d %x\n", round, d[:])
	if err == nil && !l.Volatile {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return textfile.Blame(l.path, err)
	}
	l.size += int64(n)
	l.add(round, d)
	return nil
}
