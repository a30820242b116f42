package plan

// View holds a user's choices about tables and figures. It is the [report] table of a study.
type View struct {
	// Baseline is the setting that the others are compared with, seed by seed.
	Baseline string `json:"baseline,omitempty" toml:"baseline"`
}
