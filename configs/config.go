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
	Seed   int64  `toml:"seed"`

	Data      Data      `toml:"data"`
	Model     Model     `toml:"model"`
	Train     Train     `toml:"train"`
	Python    Python    `toml:"python"`
	Eval      Eval      `toml:"eval"`
	Graph     Graph     `toml:"graph"`
	Sharing   Sharing   `toml:"sharing"`
	Federated Federated `toml:"federated"`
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

// Data is the [data] table.
type Data struct {
	Name         string            `toml:"name" is:"fashion-mini|fashion-mnist|mnist|kmnist|cifar10" varies:"resume,machine"`
	Path         string            `toml:"path" path:"" varies:"resume,machine"`
	TestPath     string            `toml:"test_path" path:"" varies:"resume,machine"`
	TestFraction float64           `toml:"test_fraction" in:"(0,1)"`
	Task         string            `toml:"task" is:"classification|regression"`
	Mean         []float64         `toml:"mean"`           // empty: 0.5 for bytes, and each column's own for tables
	Std          []float64         `toml:"std" in:"(0,∞)"` // likewise
	TargetMean   *float64          `toml:"target_mean"`    // nil: that of the training rows' targets
	TargetStd    *float64          `toml:"target_std" in:"(0,∞)"`
	Label        string            `toml:"label"`
	Classes      []string          `toml:"classes"`
	Relabel      map[string]string `toml:"relabel"` // from a label in the files to the one that it counts as
	User         string            `toml:"user"`
	Ignore       []string          `toml:"ignore"`
	Categorical  []string          `toml:"categorical"` // "column", or "column=a|b" to fix its categories
	Missing      string            `toml:"missing" is:"refuse|mean|drop"`
	Decimal      string            `toml:"decimal" is:"auto|point|comma"`
	Encoding     string            `toml:"encoding" fold:"" encoding:""`
	Sheet        string            `toml:"sheet"`
	Resize       []int             `toml:"resize" in:"[1,4096]"` // a side, or a height and a width
	Layout       string            `toml:"layout" is:"auto|channels-first|channels-last"`
	Agree        bool              `toml:"agree"`
	Rules        *int              `toml:"rules" in:"[1,2]"` // nil: those of the run that is resumed, or else the latest
	Partition    string            `toml:"partition" is:"iid|contiguous|shards|dirichlet|natural|local"`
	Shards       int               `toml:"shards" in:"[1,∞)"`
	Alpha        float64           `toml:"alpha" in:"(0,∞)"`
	Seed         *int64            `toml:"seed"`
}

// Model is the [model] table.
type Model struct {
	Name         string  `toml:"name" fold:""`
	Hidden       []int   `toml:"hidden" in:"[1,∞)"`
	Layers       []Layer `toml:"layers"`
	Width        float64 `toml:"width" in:"(0,16]"`
	Exits        []int   `toml:"exits" in:"[1,∞)"`
	RunningStats bool    `toml:"running_stats"`
	Init         string  `toml:"init" path:"" varies:"resume,machine"`
}

// Layer is one entry of model.layers.
type Layer struct {
	Type    string  `toml:"type" fold:""`
	Out     int     `toml:"out"`
	Size    int     `toml:"size"`
	Stride  int     `toml:"stride"`
	Padding int     `toml:"padding"`
	Groups  int     `toml:"groups"`
	Rate    float64 `toml:"rate"`
}

// Train is the [train] table.
type Train struct {
	Optimizer      string        `toml:"optimizer" is:"sgd|adam"`
	LR             float64       `toml:"lr" in:"[0,1e30]"`
	LRSteps        []int         `toml:"lr_steps" in:"[1,∞)"`
	LRDecay        float64       `toml:"lr_decay" in:"(0,1]"`
	Momentum       float64       `toml:"momentum" in:"[0,1)"`
	WeightDecay    float64       `toml:"weight_decay" in:"[0,1e30]"`
	Batch          int           `toml:"batch" in:"[1,65536]"`
	Steps          int           `toml:"steps" in:"[1,1000000]"`
	Epochs         int           `toml:"epochs" in:"[0,10000]"`
	Shuffle        bool          `toml:"shuffle"`
	ResetOptimizer bool          `toml:"reset_optimizer"`
	ClassWeights   *ClassWeights `toml:"class_weights"`
}

// Eval is the [eval] table.
type Eval struct {
	Every   int `toml:"every" in:"[0,∞)"`
	Samples int `toml:"samples" in:"[0,∞)"`
}

// Graph is the [graph] table.
type Graph struct {
	Kind              string  `toml:"kind" is:"ring|star|full|regular|smallworld|torus|random|dynamic|epidemic"`
	Degree            *int    `toml:"degree" in:"[1,100000]"`
	Rewire            float64 `toml:"rewire" in:"[0,1]"`
	Seed              *int64  `toml:"seed"`
	File              string  `toml:"file" path:"" varies:"resume,machine"`
	AllowDisconnected bool    `toml:"allow_disconnected"`
}

// Sharing is the [sharing] table. Package sharing defines the defaults and ranges of its keys.
type Sharing struct {
	Strategy   string         `toml:"strategy" fold:""`
	Averaging  string         `toml:"averaging"`
	Weighting  string         `toml:"weighting" is:"uniform|samples"`
	Alpha      float64        `toml:"alpha"`
	Alphas     []float64      `toml:"alphas"`
	Accumulate string         `toml:"accumulate"`
	Select     string         `toml:"select"`
	LowerBound *float64       `toml:"lower_bound"`
	FullAbove  *float64       `toml:"full_above"`
	Wavelet    string         `toml:"wavelet"` // empty: the strategy's own
	Level      int            `toml:"level"`
	Gamma      float64        `toml:"gamma"`
	Step       float64        `toml:"step"`
	DeadZone   float64        `toml:"dead_zone"`
	Shrink     float64        `toml:"shrink"`
	Gain       float64        `toml:"gain"`
	Options    map[string]any `toml:"options"`
}

// Federated is the [federated] table.
type Federated struct {
	SampleRate      float64       `toml:"sample_rate" in:"(0,1]"`
	Weighting       string        `toml:"weighting" is:"samples|uniform"`
	Keep            float64       `toml:"keep" in:"(0,1]"`
	ErrorFeedback   bool          `toml:"error_feedback"`
	Deadline        time.Duration `toml:"deadline"`
	Widths          []float64     `toml:"widths" in:"(0,1]"`
	Shares          []float64     `toml:"shares" in:"[0,∞)"`
	Levels          []int         `toml:"levels" in:"[0,∞)"`
	Exits           []int         `toml:"exits" in:"[1,∞)"`
	Distill         float64       `toml:"distill" in:"[0,∞)"`
	Temperature     float64       `toml:"temperature" in:"[0.01,1000]"`
	LocalValidation float64       `toml:"local_validation" in:"[0,1)"`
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

// Network is the [network] table.
type Network struct {
	Transport string        `toml:"transport" is:"libp2p|memory" varies:"resume,machine"`
	Timeout   time.Duration `toml:"timeout" in:"[0.1,86400]" varies:"resume,sweep"`
	Patience  time.Duration `toml:"patience" in:"[0,∞)" varies:"resume,sweep"`
	Latency   time.Duration `toml:"latency" varies:"resume,machine"`
	Bandwidth string        `toml:"bandwidth" varies:"resume,machine"`
}

// Cluster is the [cluster] table.
type Cluster struct {
	Machines        []string      `toml:"machines" varies:"resume,machine"`
	NodesPerMachine []int         `toml:"nodes_per_machine" in:"[0,100000]" varies:"resume,machine"`
	SecretFile      string        `toml:"secret_file" path:"" varies:"resume,machine"`
	Sites           []Site        `toml:"sites" varies:"resume,machine"`
	KeyFile         string        `toml:"key_file" path:"" varies:"resume,machine"`
	Quorum          *int          `toml:"quorum" in:"[1,∞)" varies:"resume"` // nil: all
	Listen          string        `toml:"listen" varies:"resume,machine"`
	StartTimeout    time.Duration `toml:"start_timeout" in:"[0.1,∞)" varies:"resume,machine"`
}

// Site is an entry of cluster.sites.
type Site struct {
	Name    string `toml:"name"`
	ID      string `toml:"id"`
	Address string `toml:"address"`               // empty: it only dials out
	Nodes   *int   `toml:"nodes" in:"[0,100000]"` // nil: 1
}

// Faults is the [faults] table.
type Faults struct {
	OnLoss        string        `toml:"on_loss" is:"continue|abort" varies:"resume"`
	Straggle      float64       `toml:"straggle" in:"[0,1)" varies:"resume"`
	StraggleDelay time.Duration `toml:"straggle_delay" varies:"resume"`
	Burst         float64       `toml:"burst" in:"[1,1000]" varies:"resume"`
	Corrupt       int           `toml:"corrupt" in:"[0,∞)" varies:"resume"`
	CorruptNoise  float64       `toml:"corrupt_noise" in:"[0,1e30]" varies:"resume"`
}

// Log is the [log] table.
type Log struct {
	Shared          bool `toml:"shared"`
	Scores          bool `toml:"scores"`
	CheckpointEvery int  `toml:"checkpoint_every" in:"[0,∞)" varies:"resume,sweep"`
}
