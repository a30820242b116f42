// Package sharedlog is the format of shared.bin, the log of the indices that a node shared.
//
// The file is the magic and then records. A record is four 32-bit numbers (kind, round, count
// and the body's length) and a body. The first holds the Header as JSON. An Indices record
// holds a list packed by package indexcode, or nothing if every index was shared. A Scores
// record holds a float32 per index.
package sharedlog

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/indexcode"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Format is the version of the file that is written, and the newest that is read.
const Format = 1

const (
	magic      = "STARSHRD"
	recordHead = 16
	maxHeader  = 16 << 20
)

const (
	kindHeader = iota
	kindIndices
	kindScores
)

// Header says what the indices point into.
type Header struct {
	Format     int     `json:"format"`
	Length     int     `json:"length"`
	Parts      []Part  `json:"parts"` // tensors or wavelet bands, in order
	LowerBound float64 `json:"lower_bound,omitempty"`
}

// Part is a named run of indices.
type Part struct {
	Name  string `json:"name"`
	Shape []int  `json:"shape"`
}

// Size returns the number of indices in the part.
func (p Part) Size() int {
	size := 1
	for _, n := range p.Shape {
		size *= n
	}
	return size
}

// record appends a record. Its length is filled in once body has appended the rest.
func record(dst []byte, kind, round, count int, body func([]byte) []byte) []byte {
	for _, field := range []int{kind, round, count, 0} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(field))
	}
	start := len(dst)
	dst = body(dst)
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// AppendStart appends what a log begins with.
func (h Header) AppendStart(dst []byte) []byte {
	h.Format = Format
	text, _ := json.Marshal(h) // it has only numbers and text
	return record(append(dst, magic...), kindHeader, 0, 0, func(b []byte) []byte { return append(b, text...) })
}

// AppendIndices appends the record of what was shared in a round, counted from 1.
func (h Header) AppendIndices(dst []byte, round int, indices []int32) []byte {
	return record(dst, kindIndices, round, len(indices), func(b []byte) []byte {
		if len(indices) == h.Length {
			return b
		}
		return indexcode.Append(b, indices)
	})
}

// AppendScores appends the record of a round's selection scores.
func (Header) AppendScores(dst []byte, round int, scores []float32) []byte {
	return record(dst, kindScores, round, len(scores), func(b []byte) []byte {
		return append(b, rawfloat.Bytes(scores)...)
	})
}

// Reader streams a log. Its memory does not grow with the rounds.
type Reader struct {
	Header
	// Scores are the latest that Next has passed, from ScoresRound.
	Scores      []float32
	ScoresRound int

	path    string
	file    io.Closer
	r       *bufio.Reader
	body    []byte
	indices []int32
}

// Open reads a log's header.
func Open(path string) (*Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, textfile.Blame(path, err)
	}
	r, err := newReader(f)
	if err != nil {
		return nil, errors.Join(textfile.Blame(path, err), f.Close())
	}
	r.path = path
	r.file = f
	return r, nil
}

var errDamaged = errors.New("the log is damaged")

func newReader(source io.Reader) (*Reader, error) {
	r := &Reader{r: bufio.NewReader(source)}
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(r.r, start); err != nil || string(start) != magic {
		return nil, errors.New("this is not a log of shared indices")
	}
	kind, _, _, err := r.record(maxHeader)
	if err != nil || kind != kindHeader {
		return nil, errDamaged
	}
	if err := json.Unmarshal(r.body, &r.Header); err != nil {
		return nil, errDamaged
	}
	if r.Format > Format {
		return nil, fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one", r.Format, Format)
	}
	return r, r.Check()
}

// Check reports a header whose parts do not add up to a plausible length.
func (h Header) Check() error {
	total := 0.0 // a float, which a damaged shape cannot make wrap round
	for _, p := range h.Parts {
		size := 1.0
		for _, n := range p.Shape {
			if n < 1 {
				return errDamaged
			}
			size *= float64(n)
		}
		total += size
	}
	if h.Length < 1 || h.Length > 2*flat.MaxSize || total != float64(h.Length) {
		return errDamaged
	}
	return nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// head is the start of a record.
type head struct{ Kind, Round, Count, Length uint32 }

// record reads the next record, whose body may have up to limit bytes, into r.body.
func (r *Reader) record(limit int) (kind, round, count int, err error) {
	var h head
	err = binary.Read(r.r, binary.LittleEndian, &h)
	if err == nil && int(h.Length) > limit {
		err = errDamaged
	}
	if err == nil {
		r.body = slices.Grow(r.body[:0], int(h.Length))[:h.Length]
		_, err = io.ReadFull(r.r, r.body)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF // a torn last record
	}
	return int(h.Kind), int(h.Round), int(h.Count), err
}

// Next returns the next round, from 1, and its indices, which are valid until the next call. At the end it returns io.EOF.
func (r *Reader) Next() (round int, indices []int32, err error) {
	for {
		kind, round, count, err := r.record(4*r.Length + 8)
		switch {
		case errors.Is(err, io.EOF):
			return 0, nil, io.EOF
		case err != nil:
		case kind == kindScores && len(r.body) == 4*r.Length:
			r.Scores = append(r.Scores[:0], rawfloat.Floats(r.body)...)
			r.ScoresRound = round
			continue
		case kind != kindIndices || count > r.Length:
			err = errDamaged
		case count == r.Length:
			r.indices = sparse.All(r.indices, count)
		default:
			r.indices = slices.Grow(r.indices[:0], count)[:count]
			err = indexcode.Decode(r.indices, r.body, r.Length)
		}
		if err != nil {
			return 0, nil, textfile.Blame(r.path, err)
		}
		return round, r.indices, nil
	}
}

// SizeUpTo returns the length of the part of a log that is about the rounds up to a given one.
// A torn last record is not part of it, and a log that does not exist is empty.
func SizeUpTo(path string, round int) (int64, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, textfile.Blame(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, textfile.Blame(path, err)
	}
	var size int64
	next := int64(len(magic)) // where the next record starts
	for next+recordHead <= info.Size() {
		var h head
		if err := binary.Read(io.NewSectionReader(f, next, recordHead), binary.LittleEndian, &h); err != nil {
			return 0, textfile.Blame(path, err)
		}
		next += recordHead + int64(h.Length)
		if int(h.Round) > round || next > info.Size() {
			break
		}
		size = next
	}
	return size, nil
}
