// Package configs defines the configuration of a run, and reads it from TOML.
// docs/config.md describes every key.
package configs

import "time"

// Config describes a run. Start from Default or Load, not from the zero value.
// A nil pointer, or an empty value where noted, means "choose for me".
//
// A key must have the same value on every machine of a run, when the run is resumed, and when a
// sweep finds the run finished. Its "varies" tag lists the exceptions: machine, resume and sweep.
// Where a key that names a file varies, the file's content is compared in its place.
type Config struct {
	Mode   string `toml:"mode" fold:""`
	Nodes  *int   `toml:"nodes" in:"[1,100000]"`
	Rounds int    `toml:"rounds" in:"[1,100000000]" varies:"resume"`
	// Duration ends the run before its rounds are done. 0 stands for no limit.
	Duration time.Duration `toml:"duration" in:"[0,315360000]" varies:"resume"`
	Seed     int64         `toml:"seed"`

	Data      Data      `toml:"data"`
	Model     Model     `toml:"model"`
	Train     Train     `toml:"train"`
	Python    Python    `toml:"python"`
	Eval      Eval      `toml:"eval"`
	Graph     Graph     `toml:"graph"`
	Sharing   Sharing   `toml:"sharing"`
	Federated Federated `toml:"federated"`
	Privacy   Privacy   `toml:"privacy"`
	Robust    Robust    `toml:"robust"`
	Coded     Coded     `toml:"coded"`
	Serve     Serve     `toml:"serve"`
	Network   Network   `toml:"network"`
	Cluster   Cluster   `toml:"cluster"`
	Faults    Faults    `toml:"faults"`
	Log       Log       `toml:"log"`

	origins      map[string]string // where each key was set, such as "run.toml:9"
	entryOrigins map[string]string // likewise for the tables in a list, by entryKey
	example      string            // the name of the built-in example that it started from, if any
}

// Eval is the [eval] table.
type Eval struct {
	Every   int  `toml:"every" in:"[0,∞)"`
	Samples int  `toml:"samples" in:"[0,∞)"`
	Average bool `toml:"average"`
	Train   bool `toml:"train"`
}

// Coded is the [coded] table.
type Coded struct {
	Stragglers int           `toml:"stragglers" in:"[0,15]"`
	Delay      int           `toml:"delay" in:"[0,4]"`
	Models     int           `toml:"models" in:"[1,64]"`
	LRs        []float64     `toml:"lrs" in:"[0,1e30]"`
	Deadline   time.Duration `toml:"deadline"`
}

// Serve is the [serve] table.
type Serve struct {
	Scheme      string        `toml:"scheme" is:"none|replicate|parity|berrut"`
	K           int           `toml:"k" in:"[1,32]"`
	Stragglers  int           `toml:"stragglers" in:"[0,32]"`
	Errors      int           `toml:"errors" in:"[0,3]"`
	ParityModel string        `toml:"parity_model" path:"" varies:"resume,machine"`
	TrainSteps  int           `toml:"train_steps" in:"[1,100000000]"`
	Queries     int           `toml:"queries" in:"[1,10000000]"`
	Rate        float64       `toml:"rate" in:"[0.001,100000]"`
	Background  int           `toml:"background" in:"[0,67108864]"`
	Window      time.Duration `toml:"window"`
	Grace       time.Duration `toml:"grace"`
}

// Network is the [network] table. It and Faults hold their lists through pointers, so that programs can compare them.
type Network struct {
	Transport string        `toml:"transport" is:"libp2p|memory" varies:"resume,machine"`
	Timeout   time.Duration `toml:"timeout" in:"[0.1,86400]" varies:"resume,sweep"`
	Patience  time.Duration `toml:"patience" in:"[0,∞)" varies:"resume,sweep"`
	Latency   time.Duration `toml:"latency" varies:"resume,machine"`
	Bandwidth string        `toml:"bandwidth" varies:"resume,machine"`
	Links     *[]Link       `toml:"links" varies:"resume,machine"`
	Regions   *[]Region     `toml:"regions" varies:"resume,machine"`
	PingFile  string        `toml:"ping_file" path:"" varies:"resume,machine"`
	Clock     string        `toml:"clock" is:"real|virtual"`
	RoundTime time.Duration `toml:"round_time" in:"[0.000001,86400]"`
}

// Faults is the [faults] table.
type Faults struct {
	OnLoss        string        `toml:"on_loss" is:"continue|abort" varies:"resume"`
	Straggle      float64       `toml:"straggle" in:"[0,1)" varies:"resume"`
	StraggleDelay time.Duration `toml:"straggle_delay" varies:"resume"`
	Burst         float64       `toml:"burst" in:"[1,1000]" varies:"resume"`
	Corrupt       int           `toml:"corrupt" in:"[0,∞)" varies:"resume"`
	CorruptNoise  float64       `toml:"corrupt_noise" in:"[0,1e30]" varies:"resume"`

	Slow     float64       `toml:"slow" in:"[0,1]"`
	Slowdown float64       `toml:"slowdown" in:"[1,10000]"`
	Drop     float64       `toml:"drop" in:"[0,1)"`
	Churn    float64       `toml:"churn" in:"[0,1)"`
	Away     time.Duration `toml:"away" in:"[0.001,86400]"`

	Liars  *[]int `toml:"liars" in:"[0,∞)"`
	Attack string `toml:"attack" is:"flip|noise|reverse|anchor|sly|alie|labels"`
}

// Log is the [log] table.
type Log struct {
	Shared          bool `toml:"shared"`
	Scores          bool `toml:"scores"`
	CheckpointEvery int  `toml:"checkpoint_every" in:"[0,∞)" varies:"resume,sweep"`
}
