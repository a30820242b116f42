package experiment

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/models/nn"
)

func (p *plan) describe() string {
	c, a := p.config, p.task.Arch
	lines := [][2]string{
		{"mode", fmt.Sprintf("%s, %d nodes, %d %s", c.Mode, p.nodes, p.rounds(), p.unit())},
		{"data", fmt.Sprintf("%s of %s, %d classes", p.data.summary, flat.Dimensions(a.Spec.Input[:]), a.Spec.Classes)},
	}
	if shards := p.describeShards(); shards != "" {
		lines = append(lines, [2]string{"partition", shards})
	}
	lines = append(lines, [2]string{"model", describeModel(a)})
	lines = append(lines, p.pattern.details...)
	lines = append(lines,
		[2]string{"machine", p.describeMachine()},
		[2]string{"traffic", fmt.Sprintf("about %s in all, %s a node", bytesText(p.pattern.traffic), bytesText(p.pattern.traffic/int64(p.nodes)))},
		[2]string{"memory", fmt.Sprintf("about %s on this machine, and %d file descriptors", bytesText(p.peakMemory()), p.descriptors())},
	)
	for _, note := range p.data.notes {
		lines = append(lines, [2]string{"note", note})
	}
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "%-10s %s\n", line[0], line[1])
	}
	return text.String()
}

// rounds returns how many of the unit a run has.
func (p *plan) rounds() int {
	if p.config.Mode == "coded-serve" {
		return p.config.Serve.Queries
	}
	return p.config.Rounds
}

func (p *plan) unit() string {
	if p.config.Mode == "coded-serve" {
		return "queries"
	}
	return "rounds"
}

func describeModel(a *nn.Architecture) string {
	return fmt.Sprintf("%s, %s parameters, %s a sample", a.Spec.Name, humanize.Comma(int64(a.Parameters())), humanize.SIWithDigits(float64(a.FLOPs), 1, "FLOP"))
}

func (p *plan) describeShards() string {
	var sizes, classes []int
	for _, shard := range p.data.train {
		if shard.Set != nil {
			held := slices.DeleteFunc(shard.Labels(len(p.data.schema.Classes)), func(n int) bool { return n == 0 })
			sizes, classes = append(sizes, len(shard.Indices)), append(classes, len(held))
		}
	}
	if sizes == nil {
		return ""
	}
	return fmt.Sprintf("%s: %s samples of %s classes a node", p.config.Data.Partition, span(sizes), span(classes))
}

func span(values []int) string {
	if low, high := slices.Min(values), slices.Max(values); low < high {
		return fmt.Sprintf("%d to %d", low, high)
	}
	return fmt.Sprint(values[0])
}

func (p *plan) describeMachine() string {
	text := fmt.Sprintf("%d nodes over %s on %d cores, %s kernels", len(p.local), p.config.Network.Transport, runtime.GOMAXPROCS(0), kernel.Active())
	if len(p.addresses) > 0 {
		own := p.addresses[p.Machine]
		text = fmt.Sprintf("%d of %d, at %s to port %d: %s", p.Machine, len(p.addresses), own.Of(0), own.FirstPort+len(p.local)-1, text)
	}
	return text
}
