package experiment

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/text/plural"
)

func (p *plan) describe() string {
	lines := [][2]string{p.describeMode()}
	if p.task.summary != "" {
		lines = append(lines, [2]string{"data", p.task.summary})
	}
	if shards := p.describeShards(); shards != "" {
		lines = append(lines, [2]string{"partition", shards})
	}
	lines = append(lines, [2]string{"model", p.task.Model.Describe()})
	lines = append(lines, p.task.details...)
	lines = append(lines, p.work.Details...)
	lines = append(lines, p.describePrivacy()...)
	lines = append(lines, p.describeTime()...)
	lines = append(lines, [2]string{"machine", p.describeMachine()})
	lines = append(lines, p.describeRoutes()...)
	lines = append(lines,
		[2]string{"traffic", p.describeTraffic()},
		[2]string{"memory", fmt.Sprintf("about %s on this machine, and %d file descriptors",
			mode.Bytes(p.peakMemory()), p.descriptors())},
	)
	for _, note := range p.notes() {
		lines = append(lines, [2]string{"note", note})
	}
	return formatLines(lines)
}

func (d *draft) describeMode() [2]string {
	nodes := plural.Count(d.nodes, "node")
	return [2]string{"mode", fmt.Sprintf("%s, %s, %d %s", d.config.Mode, nodes, d.outline.Rounds, d.outline.Unit)}
}

// formatLines takes a heading and a text for each.
func formatLines(lines [][2]string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "%-10s %s\n", line[0], line[1])
	}
	return text.String()
}

// describeSchema returns what follows a count of samples.
func describeSchema(s datasets.Schema) string {
	outputs := fmt.Sprint(len(s.Classes), " classes")
	if s.Target != nil {
		outputs = "a number to predict"
	}
	if s.LabelColumn != "" {
		outputs += fmt.Sprintf(" in the column %.40q", s.LabelColumn)
	}
	return fmt.Sprintf(" of %s, %s", flat.Dimensions(s.Shape[:]), outputs)
}

func (p *plan) describeShards() string {
	data := cmp.Or(p.work.Data, p.task.Data)
	var sizes, classes []int
	for _, shard := range data.Train {
		held := slices.DeleteFunc(shard.Labels(len(data.Schema.Classes)), func(n int) bool { return n == 0 })
		sizes = append(sizes, shard.Len())
		classes = append(classes, len(held))
	}
	if sizes == nil {
		return ""
	}
	if data.Schema.Target != nil {
		return fmt.Sprintf("%s: %s samples a node", p.config.Data.Partition, span(sizes))
	}
	return fmt.Sprintf("%s: %s samples of %s classes a node", p.config.Data.Partition, span(sizes), span(classes))
}

func span[T cmp.Ordered](values []T) string {
	if low, high := slices.Min(values), slices.Max(values); low < high {
		return fmt.Sprintf("%v to %v", low, high)
	}
	return fmt.Sprint(values[0])
}

func (p *plan) describeMachine() string {
	text := fmt.Sprintf("%s over %s on %s, %s kernels", plural.Count(len(p.local), "node"),
		p.config.Network.Transport, plural.Count(runtime.GOMAXPROCS(0), "core"), kernel.Active())
	if len(p.roster) > 0 {
		return p.describeSite() + ": " + text
	}
	if p.machines > 0 {
		own := p.addresses[p.Machine]
		text = fmt.Sprintf("%d of %d, at %s to port %d: %s",
			p.Machine, p.machines, own.Of(0), own.FirstPort+len(p.local)-1, text)
	}
	return text
}

func (d *draft) describeSite() string {
	own := d.roster[d.Machine]
	where := "which only dials out"
	if own.Address.Exists() {
		where = "at " + own.Address.String()
	}
	return fmt.Sprintf("%d of %d, site %s, %s", d.Machine, d.machines, own.Name, where)
}
