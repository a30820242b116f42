package runlog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// A checkpoint file is the magic, the format and the header's length as 32-bit numbers, the
// header as JSON, the state of the node's role, and a CRC-32C of all that.
const (
	checkpointMagic  = "STARCKPT"
	CheckpointFormat = 1
	checkpointName   = "checkpoint-%d.bin"
	prefixSize       = len(checkpointMagic) + 8
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the checkpoint is damaged")
)

// State is the part of a checkpoint that a node's role defines.
type State interface {
	Save(w io.Writer) error
	Restore(r io.Reader) error
}

// Regrouper is a State of which a part depends on the other nodes, or on the node's own id.
type Regrouper interface {
	// RestoreRegrouped takes the place of Restore if the roster has changed those. It need not read to the end.
	RestoreRegrouped(r io.Reader) error
}

// checkpointHeader is the part of a checkpoint that every role has.
type checkpointHeader struct {
	Totals Totals           `json:"totals"`
	Logs   map[string]int64 `json:"logs"` // their sizes
	// Outcome is the node's latest evaluation, with the counts behind it. Earlier releases kept none.
	Outcome json.RawMessage `json:"outcome,omitempty"`
	// Layout is the node's, if the run has a roster.
	Layout string `json:"layout,omitempty"`
}

func (n *Node) checkpointPath(round int) string { return n.Path(fmt.Sprintf(checkpointName, round)) }

// Checkpoints returns the rounds that the node can go back to, in rising order.
func (n *Node) Checkpoints() []int { return n.checkpoints }

// SaveCheckpoint puts the logs on the disk, and then the checkpoint of totals.Rounds.
func (n *Node) SaveCheckpoint(totals Totals, outcome json.RawMessage, state State) error {
	if err := n.flush(true); err != nil {
		return err
	}
	header, err := json.Marshal(checkpointHeader{totals, n.sizes, outcome, n.Layout})
	if err != nil {
		return err
	}
	defer takeTurn()()
	encode := func(w io.Writer) error { return encodeCheckpoint(w, header, state) }
	err = atomicfile.WriteDurable(n.checkpointPath(totals.Rounds), encode)
	if err == nil && !slices.Contains(n.checkpoints, totals.Rounds) {
		n.checkpoints = append(n.checkpoints, totals.Rounds)
		slices.Sort(n.checkpoints)
	}
	return err
}

func encodeCheckpoint(w io.Writer, header []byte, state State) error {
	sum := crc32.New(castagnoli)
	both := io.MultiWriter(w, sum)
	prefix := []byte(checkpointMagic)
	prefix = binary.LittleEndian.AppendUint32(prefix, CheckpointFormat)
	prefix = binary.LittleEndian.AppendUint32(prefix, uint32(len(header)))
	if _, err := both.Write(append(prefix, header...)); err != nil {
		return err
	}
	if err := state.Save(both); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

func decodeCheckpoint(file []byte) (h checkpointHeader, state []byte, err error) {
	end := len(file) - crc32.Size
	if end < prefixSize || !bytes.HasPrefix(file, []byte(checkpointMagic)) ||
		crc32.Checksum(file[:end], castagnoli) != binary.LittleEndian.Uint32(file[end:]) {
		return h, nil, errDamaged
	}
	format := binary.LittleEndian.Uint32(file[prefixSize-8:])
	length := int(binary.LittleEndian.Uint32(file[prefixSize-4:]))
	if format > CheckpointFormat {
		return h, nil, newer(int(format), CheckpointFormat)
	}
	if length > end-prefixSize || json.Unmarshal(file[prefixSize:][:length], &h) != nil {
		return h, nil, errDamaged
	}
	for _, size := range h.Logs {
		if size < 0 {
			return h, nil, errDamaged
		}
	}
	return h, file[prefixSize+length : end], nil
}

func (n *Node) readCheckpoint(round int) (checkpointHeader, []byte, error) {
	file, err := os.ReadFile(n.checkpointPath(round))
	if err != nil {
		return checkpointHeader{}, nil, err
	}
	h, state, err := decodeCheckpoint(file)
	if err == nil && h.Totals.Rounds != round {
		err = errDamaged
	}
	return h, state, err
}

// FindCheckpoints reads what an earlier run left, and returns the paths of those that are damaged.
func (n *Node) FindCheckpoints() (damaged []string, err error) {
	entries, err := os.ReadDir(n.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, textfile.Blame(n.Dir, err)
	}
	for _, entry := range entries {
		var round int
		_, err := fmt.Sscanf(entry.Name(), checkpointName, &round)
		if err != nil || n.Path(entry.Name()) != n.checkpointPath(round) { // Sscanf allows more after the name
			continue
		}
		_, _, err = n.readCheckpoint(round)
		switch {
		case err == nil:
			n.checkpoints = append(n.checkpoints, round)
		case errors.Is(err, errDamaged):
			damaged = append(damaged, n.checkpointPath(round))
		default:
			return nil, textfile.Blame(n.checkpointPath(round), err)
		}
	}
	slices.Sort(n.checkpoints)
	return damaged, nil
}

// Prune removes the checkpoints that keep turns down.
func (n *Node) Prune(keep func(round int) bool) (err error) {
	n.checkpoints = slices.DeleteFunc(slices.Clone(n.checkpoints), func(round int) bool {
		if keep(round) {
			return false
		}
		err = errors.Join(err, atomicfile.Remove(n.checkpointPath(round)))
		return true
	})
	return err
}
