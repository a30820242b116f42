package coverage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/analysis/decentralizepy"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	roundSuffix   = "_shared_params.json"
	maxRoundBytes = 1 << 30
)

// findSharedParams reads decentralizepy's machine<m>/shared_params/<rank>/, from any level of it.
func findSharedParams(dir string) (*Logs, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Logs{open: map[int]func() (stream, error){}}
	folders := map[int]string{}
	highest := -1
	for _, folder := range rankFolders(dir, 3) {
		id, err := decentralizepy.NodeID(folder)
		if err != nil {
			return nil, err
		}
		if other, taken := folders[id]; taken {
			return nil, fmt.Errorf("%s and %s are both node %d; name the folder of one run", other, folder, id)
		}
		folders[id] = folder
		l.open[id] = func() (stream, error) { return &roundFiles{folder, roundsIn(folder), l.Length}, nil }
		// The files do not say how long the vector is if it holds wavelet coefficients, so all are read once.
		files := roundFiles{folder, roundsIn(folder), 1 << 30}
		for {
			_, parts, indices, err := files.next()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return nil, err
			}
			if l.Parts != nil && !reflect.DeepEqual(l.Parts, parts) {
				return nil, fmt.Errorf("%s: the files describe different models", folder)
			}
			l.Parts = parts
			if len(indices) > 0 {
				highest = max(highest, int(indices[len(indices)-1]))
			}
		}
	}
	if l.Parts == nil {
		return nil, fmt.Errorf("%s: %w: "+
			"this is neither a run folder, with nodes/, nor decentralizepy's, with shared_params/", dir, ErrNoLogs)
	}
	for _, p := range l.Parts {
		l.Length += p.Size()
	}
	if l.Check() == nil && highest >= l.Length {
		l.Length = highest + 1
		l.Parts = []sharedlog.Part{{Name: "coefficients", Shape: []int{l.Length}}}
	}
	if l.Check() != nil {
		return nil, fmt.Errorf("%s: the shapes or indices in the files are not those of a model", dir)
	}
	return l, nil
}

// rankFolders lists the folders with a file a round, down to a depth.
func rankFolders(dir string, depth int) (folders []string) {
	if len(roundsIn(dir)) > 0 {
		return []string{dir}
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed holds no logs
	for _, entry := range entries {
		if depth > 0 && !entry.Type().IsRegular() {
			folders = append(folders, rankFolders(filepath.Join(dir, entry.Name()), depth-1)...)
		}
	}
	return folders
}

// roundsIn lists, in rising order, the rounds that have a file in a folder.
func roundsIn(dir string) (rounds []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		number, named := strings.CutSuffix(entry.Name(), roundSuffix)
		if round, err := strconv.Atoi(number); named && err == nil && round > 0 {
			rounds = append(rounds, round)
		}
	}
	slices.Sort(rounds)
	return rounds
}

// roundFiles is a stream over a rank's folder.
type roundFiles struct {
	dir    string
	rounds []int
	length int
}

func (*roundFiles) Close() error { return nil }

func (f *roundFiles) Next() (int, []int32, error) {
	round, _, indices, err := f.next()
	return round, indices, err
}

func (f *roundFiles) next() (round int, parts []sharedlog.Part, indices []int32, err error) {
	if len(f.rounds) == 0 {
		return 0, nil, nil, io.EOF
	}
	round = f.rounds[0]
	f.rounds = f.rounds[1:]
	path := filepath.Join(f.dir, strconv.Itoa(round)+roundSuffix)
	text, err := textfile.Read(path, maxRoundBytes)
	if err != nil {
		return 0, nil, nil, err
	}
	parts, indices, err = parseRound(text, round, f.length)
	if len(f.rounds) == 0 && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)) {
		return 0, nil, nil, io.EOF // the last file is still being written
	}
	if err != nil {
		// The error is not wrapped, as its EOF is not the stream's.
		return 0, nil, nil, fmt.Errorf("%s: cannot read the round: %s", path, err.Error())
	}
	return round, parts, indices, nil
}

// parseRound reads a round's file. Its name counts rounds from 1, and its key for the indices from 0.
func parseRound(text string, round, length int) (parts []sharedlog.Part, indices []int32, err error) {
	var fields map[string]json.RawMessage
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&fields); err != nil {
		return nil, nil, err
	}
	var order []string
	var shapes map[string][]int
	err = errors.Join(json.Unmarshal(fields["order"], &order), json.Unmarshal(fields["shapes"], &shapes))
	if err != nil || len(order) == 0 {
		return nil, nil, errors.New(`expected "order", the names of the tensors, and their "shapes"`)
	}
	for _, name := range order {
		if shapes[name] == nil {
			return nil, nil, fmt.Errorf("the tensor %.80q has no shape", name)
		}
		parts = append(parts, sharedlog.Part{Name: name, Shape: shapes[name]})
	}
	if json.Unmarshal(fields[strconv.Itoa(round-1)], &indices) != nil {
		return nil, nil, fmt.Errorf(`expected a list of indices under "%d"`, round-1)
	}
	slices.Sort(indices)
	if len(indices) > 0 && (indices[0] < 0 || int(indices[len(indices)-1]) >= length) {
		return nil, nil, errors.New("an index is out of range")
	}
	return parts, slices.Compact(indices), nil
}
