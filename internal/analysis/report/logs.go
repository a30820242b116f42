package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/internal/runlog"
)

// The bounds on what is read of a run, whatever its size.
const (
	maxNodes    = 64
	minNodes    = 4 // read even if their logs are over maxLogBytes
	maxLogBytes = 256 << 20
	maxPoints   = 250
	maxLine     = 16 << 20
)

// logs holds the metrics of a run: of all nodes and rounds, or of a sample.
type logs struct {
	ids    []int              // of the nodes that were read
	nodes  [][]runlog.Metrics // the numbered nodes
	scale  float64            // how many nodes each of those stands for
	others [][]runlog.Metrics // the coordinator, and the client
	// judged are the logs whose evaluations are the run's: the coordinator's, or else the nodes'.
	judged [][]runlog.Metrics
	stride int // rounds per kept line
	// These are as the run's methods and its summary give them.
	unaligned, ownPace, timeUp bool
}

// readLogs reads as much of the run's metrics as the bounds allow, and notes what it leaves out.
func (r *run) readLogs() *logs {
	l := &logs{scale: 1, stride: 1, unaligned: r.unaligned(), ownPace: r.ownPace(), timeUp: r.whole().TimeUp}
	ids := evenly(r.ids, maxNodes)
	largest := int64(1)
	last := lastRound(r.path(runlog.Coordinator, runlog.MetricsFile))
	for _, id := range ids {
		path := r.path(id, runlog.MetricsFile)
		largest = max(largest, fileSize(path))
		last = max(last, lastRound(path))
	}
	ids = evenly(ids, max(minNodes, int(maxLogBytes/largest)))
	if len(ids) < len(r.ids) {
		l.scale = float64(len(r.ids)) / float64(len(ids))
		r.note("The curves come from %d of the %d nodes, and their bytes are scaled up to all.", len(ids), len(r.ids))
	}
	if last > maxPoints && !r.serves() {
		l.stride = (last-1)/maxPoints + 1
		r.note("The curves are thinned to one round in %d.", l.stride)
	}
	l.ids = ids
	for _, id := range ids {
		stride := l.stride
		if l.ownPace { // a slow node has few rounds, and each stands for a long time
			stride = max(0, lastRound(r.path(id, runlog.MetricsFile))-1)/maxPoints + 1
		}
		l.nodes = append(l.nodes, r.readMetrics(id, stride))
	}
	r.dropLiarsScores(l)
	coordinator := r.readMetrics(runlog.Coordinator, l.stride)
	l.others = [][]runlog.Metrics{coordinator, r.readMetrics(runlog.Client, l.stride)}
	l.judged = [][]runlog.Metrics{coordinator}
	if r.gossips() && coordinator == nil {
		l.judged = l.nodes
	}
	return l
}

// readMetrics keeps, of each stride of rounds, the last line and the last evaluation.
// Decoding is most of the cost, so the others are only glanced at.
func (r *run) readMetrics(node any, stride int) (kept []runlog.Metrics) {
	path := r.path(node, runlog.MetricsFile)
	var plain, evaluated, final []byte
	flush := func() {
		for _, line := range [][]byte{evaluated, plain} {
			if len(line) == 0 {
				continue
			}
			var m runlog.Metrics
			if json.Unmarshal(withoutConfusion(line), &m) != nil {
				r.note("%s has damaged lines, which are left out.", path)
			} else if len(kept) == 0 || m.Round > kept[len(kept)-1].Round {
				kept = append(kept, m)
			}
		}
		plain = plain[:0]
		evaluated = evaluated[:0]
	}
	bucket := 0
	r.eachLine(path, func(line []byte) bool {
		if b := (roundOf(line) - 1) / stride; b != bucket {
			flush()
			bucket = b
		}
		if isEvaluation(line) {
			evaluated = append(evaluated[:0], line...)
			plain = plain[:0]
			final = append(final[:0], line...)
		} else {
			plain = append(plain[:0], line...)
		}
		return true
	})
	flush()
	var m runlog.Metrics
	if json.Unmarshal(final, &m) == nil {
		if i := slices.IndexFunc(kept, func(k runlog.Metrics) bool { return k.Round == m.Round }); i >= 0 {
			kept[i] = m // with its confusion matrix
		}
	}
	return kept
}

// isEvaluation reports whether a line has a test score, without decoding all of it.
func isEvaluation(line []byte) bool {
	if bytes.Contains(line, []byte(`"accuracy":`)) || bytes.Contains(line, []byte(`"loss":`)) {
		return true
	}
	_, rest, found := bytes.Cut(line, []byte(`,"metrics":`))
	var named map[string]float64
	if !found || json.NewDecoder(bytes.NewReader(rest)).Decode(&named) != nil {
		return false
	}
	for name := range named {
		if !fromTraining(name) {
			return true
		}
	}
	return false
}

// withoutConfusion cuts the matrix, which may have 10,000 entries, out of a line in place.
func withoutConfusion(line []byte) []byte {
	if before, rest, found := bytes.Cut(line, []byte(`,"confusion":[[`)); found {
		if _, after, found := bytes.Cut(rest, []byte("]]")); found {
			return append(before, after...)
		}
	}
	return line
}

// roundOf returns a line's round, or 0.
func roundOf(line []byte) int {
	_, rest, _ := bytes.Cut(line, []byte(`"round":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	round, _ := strconv.Atoi(string(bytes.TrimSpace(digits)))
	return round
}

// secondsOf returns a line's time, if it has one.
func secondsOf(line []byte) (seconds float64, found bool) {
	_, rest, _ := bytes.Cut(line, []byte(`"seconds":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	seconds, err := strconv.ParseFloat(string(bytes.Trim(digits, " }")), 64)
	return seconds, err == nil && !math.IsNaN(seconds) && !math.IsInf(seconds, 0)
}

// lastRound returns the highest round near the end of a log. It looks further back until it has found one.
func lastRound(path string) (round int) {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = f.Close() }()
	size := fileSize(path)
	for window := int64(8 << 10); round == 0 && window <= maxLine; window *= 8 {
		tail, _ := io.ReadAll(io.NewSectionReader(f, max(0, size-window), window))
		for line := range bytes.Lines(tail) {
			round = max(round, roundOf(line))
		}
		if window >= size {
			break
		}
	}
	return round
}

// eachLine calls visit with the lines of a log until it returns false. A log that does not
// exist is empty, a torn last line is ignored, and any other trouble becomes a note.
func (r *run) eachLine(path string, visit func(line []byte) bool) {
	err := scanLines(path, visit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.note("%s could not be read to its end: %v.", path, err)
	}
}

func scanLines(path string, visit func(line []byte) bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(make([]byte, 32<<10), maxLine)
	// The splitter is never told of the file's end, so it does not return a line that lacks its newline.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	for lines.Scan() {
		if !visit(lines.Bytes()) {
			break
		}
	}
	return lines.Err()
}
