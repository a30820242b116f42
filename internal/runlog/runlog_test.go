package runlog

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"testing"
)

type text struct{ bytes.Buffer }

func (s *text) Save(w io.Writer) error {
	_, err := w.Write(s.Bytes())
	return err
}

func (s *text) Restore(r io.Reader) error {
	_, err := s.ReadFrom(r)
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGoingBackCutsTheLogAndSkipsDamage(t *testing.T) {
	dir, state := t.TempDir(), new(text)
	n := NewNode(dir, 0)
	check(t, n.Rewind(Origin{}))
	for round := 1; round <= 4; round++ {
		state.WriteByte(byte('0' + round))
		check(t, n.AppendJSON(MetricsFile, Metrics{Round: round}))
		check(t, n.SaveCheckpoint(Totals{Rounds: round, BytesSent: int64(10 * round)}, nil, state))
	}
	check(t, os.Truncate(n.checkpointPath(4), 40))
	check(t, appendFile(n.Path(MetricsFile), []byte(`{"round":5,"sec`), false))
	rounds := func() (all []int) {
		check(t, EachLine(n.Path(MetricsFile), func(m Metrics) { all = append(all, m.Round) }))
		return all
	}

	n, state = NewNode(dir, 0), new(text)
	if damaged, err := n.FindCheckpoints(); err != nil || len(damaged) != 1 || !slices.Equal(n.Checkpoints(), []int{1, 2, 3}) || len(rounds()) != 4 {
		t.Fatal(damaged, n.Checkpoints(), rounds(), err)
	}
	origin, err := n.Load(2, state)
	if len(rounds()) != 4 || !exists(n.checkpointPath(3)) {
		t.Error("loading changed the folder")
	}
	check(t, n.Rewind(origin))
	if totals := origin.Totals; err != nil || !origin.Exact || totals.BytesSent != 20 || state.String() != "12" || !slices.Equal(rounds(), []int{1, 2}) || exists(n.checkpointPath(3)) {
		t.Error(totals, state, rounds(), err)
	}
}

func FuzzDecodeCheckpoint(f *testing.F) {
	var file bytes.Buffer
	_ = encodeCheckpoint(&file, []byte(`{"totals":{"rounds":3},"logs":{"metrics.jsonl":9}}`), &text{*bytes.NewBufferString("state")})
	f.Add(file.Bytes()[:file.Len()-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		// With a right checksum, so that the fuzzer gets past it.
		sealed := binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli))
		h, state, err := decodeCheckpoint(sealed)
		if err == nil && (!bytes.HasSuffix(body, state) || h.Logs[MetricsFile] < 0) {
			t.Fatalf("decoded %+v and %q", h, state)
		}
		sealed[len(sealed)/2] ^= 1
		if _, _, err := decodeCheckpoint(sealed); err == nil {
			t.Fatal("a flipped bit went unnoticed")
		}
	})
}
