package cli

import (
	"fmt"
	"strings"

	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/mode/learning"
)

// extraScores writes a closing line for each of data.validation, eval.average and eval.train.
// It returns the names of the metrics that need no other line.
func (c closing) extraScores() (covered map[string]bool) {
	covered = map[string]bool{learning.ShardLoss: true}
	for _, set := range []struct{ heading, prefix, of string }{
		{"validated", learning.ValidationPrefix, "on the validation samples"},
		{"average", learning.AveragePrefix, "for the mean of the nodes' models"},
		{"average", learning.AveragePrefix + learning.ValidationPrefix, "for that model on the validation samples"},
	} {
		var parts []string
		for _, name := range []string{learning.Accuracy, learning.RMSE, learning.Loss} {
			if value, measured := c.Metrics[set.prefix+name]; measured {
				parts = append(parts, wordScore(name, value))
				covered[set.prefix+name] = true
			}
		}
		if parts != nil {
			c.line(set.heading, "%s %s", strings.Join(parts, " and "), set.of)
		}
	}
	if loss, measured := c.Metrics[learning.ShardLoss]; measured {
		c.line("shards", "%s on the nodes' own training samples", wordScore(learning.Loss, loss))
	}
	if c.Baseline != nil { // a built-in model, whose lesser scores would bury the rest
		for name := range c.Metrics {
			covered[name] = covered[name] || learning.Extra(name)
		}
	}
	return covered
}

func wordScore(name string, value float64) string {
	switch name {
	case learning.Accuracy:
		return fmt.Sprintf("accuracy %.2f%%", value)
	case learning.RMSE:
		return "rmse " + report.Quantity(value)
	}
	return fmt.Sprintf("%s %.4g", name, value)
}

// extraProgress words the main metric for the validation samples and for the mean model, as far as they are measured.
func extraProgress(metrics map[string]float64, main string, decimals int) (scores []string) {
	for _, prefix := range []string{learning.ValidationPrefix, learning.AveragePrefix} {
		value, measured := metrics[prefix+main]
		if !measured {
			continue
		}
		text := report.Quantity(value)
		if main == learning.Accuracy {
			text = fmt.Sprintf("%.*f%%", decimals, value)
		}
		scores = append(scores, strings.TrimSuffix(prefix, "_")+" "+text)
	}
	return scores
}
