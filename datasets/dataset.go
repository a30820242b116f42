// Package datasets reads labelled data, downloads the well-known sets, and divides data among nodes.
//
// A data set is held once, in the form it was stored in. Samples are scaled as they
// are copied into a batch, and a node's shard is a list of indices.
package datasets

// Dataset is a training set and a test set that share a schema.
type Dataset struct {
	Schema      Schema
	Train, Test *Set
	// Validation is the samples that Options.Validation has taken out of Train. It is nil if there are none.
	Validation *Set
	// Source says where the data came from, for people to read.
	Source string
	// Notes are things that the user should know about how the data was read.
	Notes []string
	// TextColumns names the columns of a table whose categories were found in it, though no option asks for that.
	TextColumns []string
}

// Schema says how stored samples become a model's inputs, and what its outputs mean.
// Model files keep it.
type Schema struct {
	// Shape is channels, height and width. A vector of n features is n×1×1.
	Shape [3]int `json:"shape"`
	// Labels holds each class's label as the data spells it, and Classes its name.
	Labels  []string `json:"labels"`
	Classes []string `json:"classes"`
	// Mean and Std have one entry per channel. A byte x becomes (x/255 − mean)/std.
	// They are empty for floats that are used as they are.
	Mean []float32 `json:"mean,omitempty"`
	Std  []float32 `json:"std,omitempty"`
	// Columns are those of a table that make the features, in order. A value x becomes (x − mean)/std.
	Columns []Column `json:"columns,omitempty"`
	// LabelColumn is the name of the table's column of labels.
	LabelColumn string `json:"label_column,omitempty"`
	// Relabel maps a label in the files to the one of Labels that it counts as.
	Relabel map[string]string `json:"relabel,omitempty"`
	// Target is set for regression. There are then no labels or classes, and the model has one output.
	Target *Target `json:"target,omitempty"`
	// Resize is set if images of another size are brought to Shape.
	Resize bool `json:"resize,omitempty"`
}

// Outputs returns how many values a model gives for a sample.
func (s Schema) Outputs() int {
	if s.Target != nil {
		return 1
	}
	return len(s.Classes)
}

// Target is the scaling of a regression's targets. A model learns (y − Mean)/Std.
type Target struct {
	Mean float64 `json:"mean"`
	Std  float64 `json:"std"`
}

// Unscale returns the value in the user's units that a model's output stands for.
func (t Target) Unscale(output float32) float64 {
	return float64(float64(output)*t.Std) + t.Mean // the conversion keeps the two from being fused
}

// Column is a table's column. It is one feature, or if it has categories,
// one per category: 1 for the row's own, else 0.
type Column struct {
	Name       string   `json:"name"`
	Categories []string `json:"categories,omitempty"`
}

// Set is a list of labelled samples. It is immutable.
type Set struct {
	width   int       // values in a sample
	bytes   []byte    // either these,
	floats  []float32 // or these
	labels  []int32
	targets []float32      // scaled; nil unless the task is regression
	users   []int32        // numbered from 0 without gaps; nil if the data has none
	scaled  [][256]float32 // per channel, the input that each byte stands for
}

// Len returns the number of samples.
func (s *Set) Len() int { return len(s.labels) }

// Label returns sample i's class, an index into the schema's Classes. For regression it is the tenth of
// the set, from 0 to 9, that the sample's target lies in. The skewed partitions go by that.
func (s *Set) Label(i int) int { return int(s.labels[i]) }

// Target returns the number to predict for sample i, scaled as the schema's Target says. It is only for regression.
func (s *Set) Target(i int) float32 { return s.targets[i] }

// Fill writes sample i to dst, scaled, in the order height, width, channel.
func (s *Set) Fill(dst []float32, i int) {
	dst = dst[:s.width]
	if s.bytes == nil {
		copy(dst, s.floats[i*s.width:])
		return
	}
	src := s.bytes[i*s.width:][:s.width]
	channels := len(s.scaled)
	if channels == 1 {
		lookUp(dst, src, &s.scaled[0])
		return
	}
	for c := range s.scaled {
		table := &s.scaled[c]
		for at := c; at < len(src); at += channels {
			dst[at] = table[src[at]]
		}
	}
}

// lookUp sets dst[i] = table[src[i]]. Four at a time take half as long as one by one.
func lookUp(dst []float32, src []byte, table *[256]float32) {
	i := 0
	for ; i+4 <= len(src); i += 4 {
		to := (*[4]float32)(dst[i : i+4])
		from := (*[4]byte)(src[i : i+4])
		to[0] = table[from[0]]
		to[1] = table[from[1]]
		to[2] = table[from[2]]
		to[3] = table[from[3]]
	}
	for ; i < len(src); i++ {
		dst[i] = table[src[i]]
	}
}

// Bytes returns the memory that the samples take.
func (s *Set) Bytes() int64 {
	return int64(len(s.bytes) + 4*len(s.floats) + 4*len(s.labels) + 4*len(s.targets) + 4*len(s.users))
}
