package runlog

import "regexp"

// divergence matches the errors of a model that became NaN or infinite. Stored runs have these words, so they stay.
var divergence = regexp.MustCompile(`diverged in round \d+: its model or loss is NaN|^training diverged;`)

// Diverged reports whether the run failed because a model became NaN or infinite. Running it again would end alike.
// It is false for a nil summary.
func (s *Summary) Diverged() bool {
	return s != nil && s.Status == Failed && divergence.MatchString(s.Error)
}
