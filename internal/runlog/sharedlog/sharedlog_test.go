package sharedlog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var (
	sampleHeader = Header{Format: 1, Length: 10, Parts: []Part{{"w", []int{2, 4}}, {"b", []int{2}}}, LowerBound: 0.25}
	sampleRounds = [][]int32{{0, 3, 9}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, {}, {7}}
	sampleScores = []float32{0, -1, 2, -3, 4, -5, 6, -7.5, 0.5, 0.25} // of round 4
)

// sample is a log as format 1 was first written. It must stay readable, so it is never made again.
func sample(t testing.TB) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/format1.bin")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func readAll(content []byte) (r *Reader, rounds [][]int32, err error) {
	for r, err = newReader(bytes.NewReader(content)); err == nil; {
		var indices []int32
		if _, indices, err = r.Next(); err == nil {
			rounds = append(rounds, append([]int32{}, indices...))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return r, rounds, err
}

func writeSample() []byte {
	log := sampleHeader.AppendStart(nil)
	for i, indices := range sampleRounds {
		if i == 3 {
			log = sampleHeader.AppendScores(log, i+1, sampleScores)
		}
		log = sampleHeader.AppendIndices(log, i+1, indices)
	}
	return log
}

func TestFormat1StaysTheSame(t *testing.T) {
	r, rounds, err := readAll(sample(t))
	if err != nil || !reflect.DeepEqual(r.Header, sampleHeader) || !reflect.DeepEqual(rounds, sampleRounds) ||
		r.ScoresRound != 4 || !slices.Equal(r.Scores, sampleScores) {
		t.Errorf("read %+v, %v, %v", r, rounds, err)
	}
	if !bytes.Equal(writeSample(), sample(t)) {
		t.Error("the writer has changed, and still says format 1")
	}
}

func TestATornLastRecordIsIgnored(t *testing.T) {
	whole := sample(t)
	last := len(whole) - len(sampleHeader.AppendIndices(nil, 4, sampleRounds[3]))
	for end := len(sampleHeader.AppendStart(nil)); end < len(whole); end++ {
		_, rounds, err := readAll(whole[:end])
		if err != nil || len(rounds) > 3 || end >= last && len(rounds) != 3 || !slices.EqualFunc(rounds, sampleRounds[:len(rounds)], slices.Equal) {
			t.Errorf("cut at %d: %v, %v", end, rounds, err)
		}
	}
}

func TestBadLogsAreRefused(t *testing.T) {
	replace := func(old, with string) []byte { return bytes.Replace(sample(t), []byte(old), []byte(with), 1) }
	for want, content := range map[string][]byte{
		"not a log":       replace(magic, "PK......"),
		"use a newer one": replace(`"format":1`, `"format":2`),
		"damaged":         replace(`"length":10`, `"length":11`),
		"is damaged":      append(sample(t), bytes.Repeat([]byte{0xff}, recordHead)...),
	} {
		if _, _, err := readAll(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		if r, err := newReader(bytes.NewReader(content)); err != nil || r.Length > 1<<16 {
			return // a large model is valid, but slow
		}
		r, rounds, _ := readAll(content)
		for _, indices := range rounds {
			for i, index := range indices {
				if index < 0 || int(index) >= r.Length || i > 0 && index <= indices[i-1] {
					t.Fatalf("indices %v of %d", indices, r.Length)
				}
			}
		}
	})
}
