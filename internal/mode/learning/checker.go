package learning

// Checker is a model that can tell beforehand whether the config's [train] table suits it and its data.
type Checker interface {
	// CheckTraining is given this machine's training shards by node, and none if the nodes share the whole set.
	// It returns what the user should know, or the reason to refuse the run.
	CheckTraining(shards map[int]Shard) (notes []string, err error)
}
