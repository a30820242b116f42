package python

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// protocol is the version of these messages. The package and the binary are released together, so they must agree.
const protocol = 3

// A message is the lengths of its two parts as little-endian 64-bit numbers, a JSON object, and raw bytes.
// These limits are far above real use. They turn a stray write to the pipe into an error, and not an allocation.
const (
	maxHeader = 1 << 28
	maxBody   = 1 << 36
)

// request is a message to a worker. Do says what for, and which other fields count.
type request struct {
	Do    string `json:"do"`
	Setup *setup `json:"setup,omitempty"`
	// Slot names a learner, by its place among this machine's.
	Slot int `json:"slot"`

	Node    int     `json:"node,omitempty"`
	Level   int     `json:"level,omitempty"`
	Width   float64 `json:"width,omitempty"`
	StandIn bool    `json:"stand_in,omitempty"`

	Round int `json:"round"`
	// Reset clears the optimizer's state first.
	Reset bool `json:"reset,omitempty"`
	// Part names the samples to evaluate on, if they are not the test set.
	Part string `json:"part,omitempty"`
	// Vector says that the shared memory holds one.
	Vector bool   `json:"vector,omitempty"`
	Path   string `json:"path,omitempty"`
}

// setup is what a worker is told once.
type setup struct {
	Learner string   `json:"learner"`
	Seed    int64    `json:"seed"`
	Count   int      `json:"count"`
	Rounds  int      `json:"rounds"`
	Led     bool     `json:"led"`
	Levels  int      `json:"levels"`
	Options string   `json:"options"`
	Private []string `json:"private"`
	Init    string   `json:"init"`
	Threads int      `json:"threads"`
	Worker  int      `json:"worker"`
	Site    string   `json:"site,omitempty"`

	// Proximal is FedProx's μ, or 0. MeasureRate asks that a round's reply have the rate that its steps were taken at.
	Proximal    float64 `json:"proximal"`
	MeasureRate bool    `json:"measure_rate"`
	// Scoring is as in Request. Average says that the mean of the nodes' models is to be saved.
	Scoring []string `json:"scoring,omitempty"`
	Average bool     `json:"average,omitempty"`
}

// reply is a message from a worker: the end of a request, or a question that the request needs answered.
type reply struct {
	// Error is a sentence, or the user's traceback.
	Error string `json:"error"`
	Ask   string `json:"ask"`
	// Node is whom the question is about. Cached says that the worker has the common test set.
	Node   int  `json:"node"`
	Cached bool `json:"cached"`

	Protocol int    `json:"protocol"`
	Runtime  string `json:"runtime"` // the versions and the device, for people to read

	Model   *description `json:"model"`
	Samples int          `json:"samples"`
	Rate    float64      `json:"rate"`
	// Metrics has pairs of a name and a value. The values are text, as JSON has no NaN.
	Metrics [][2]string `json:"metrics"`
	Weight  float64     `json:"weight"`
	// Leaving says that the script has left its loop, or has been told to stop.
	Leaving bool `json:"leaving"`

	body []byte
}

// send writes a message. fill writes the size bytes of its second part, and may be nil if there are none.
func send(w *bufio.Writer, header any, size int, fill func(*bufio.Writer)) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	// The writer keeps its first error, and Flush returns it.
	_ = binary.Write(w, binary.LittleEndian, [2]uint64{uint64(len(text)), uint64(size)})
	_, _ = w.Write(text)
	if size > 0 {
		fill(w)
	}
	return w.Flush()
}

func content(body []byte) func(*bufio.Writer) {
	return func(w *bufio.Writer) { _, _ = w.Write(body) }
}

var errGarbled = errors.New("it sent something that is no message")

func receive(r io.Reader) (message reply, err error) {
	var lengths [2]uint64
	if err := binary.Read(r, binary.LittleEndian, &lengths); err != nil {
		return message, err
	}
	if lengths[0] > maxHeader || lengths[1] > maxBody {
		return message, errGarbled
	}
	both := make([]byte, lengths[0]+lengths[1])
	if _, err := io.ReadFull(r, both); err != nil {
		return message, err
	}
	if json.Unmarshal(both[:lengths[0]], &message) != nil {
		return message, errGarbled
	}
	message.body = both[lengths[0]:]
	return message, nil
}

// optionsText writes a TOML value as the JSON that Python reads. Unlike Go's own, it keeps 1.0 a float, and has inf.
func optionsText(value any) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, optionsText(key)+":"+optionsText(v[key]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, entry := range v {
			parts = append(parts, optionsText(entry))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case float64:
		if math.IsInf(v, 0) {
			return strings.TrimPrefix(fmt.Sprint(v, "inity"), "+")
		}
		return strconv.FormatFloat(v, 'e', -1, 64)
	}
	text, err := json.Marshal(value)
	if err != nil { // a program put something other than TOML in the options
		return optionsText(fmt.Sprint(value))
	}
	return string(text)
}
