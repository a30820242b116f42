package cli

import (
	"fmt"

	"github.com/starling-learn/starling/graph"
)

// graphFacts is what `graph info` prints. In a directed graph, the components are the strong ones, and a
// degree counts the edges that leave a node.
type graphFacts struct {
	Nodes       int     `json:"nodes"`
	Edges       int     `json:"edges"`
	Connected   bool    `json:"connected"`
	Components  int     `json:"components"`
	DegreeMin   int     `json:"degree_min"`
	DegreeMean  float64 `json:"degree_mean"`
	DegreeMax   int     `json:"degree_max"`
	Diameter    int     `json:"diameter"`
	SpectralGap float64 `json:"spectral_gap"`
	*directedFacts
}

// directedFacts is what only a directed graph has.
type directedFacts struct {
	Directed    bool `json:"directed"`
	InDegreeMin int  `json:"in_degree_min"`
	InDegreeMax int  `json:"in_degree_max"`
	KeepsMean   bool `json:"keeps_mean"`
}

func measureGraph(g *graph.Graph) graphFacts {
	f := graphFacts{
		Nodes: g.Nodes(), Edges: len(g.Edges()), Components: len(g.StrongComponents()),
		Diameter: g.Diameter(), SpectralGap: g.SpectralGap(),
	}
	f.Connected = f.Components == 1
	f.DegreeMin, f.DegreeMean, f.DegreeMax = lengths(g.Nodes(), g.Receivers)
	if g.Directed() {
		f.directedFacts = &directedFacts{Directed: true, KeepsMean: g.KeepsMean()}
		f.InDegreeMin, _, f.InDegreeMax = lengths(g.Nodes(), g.Senders)
	}
	return f
}

// lengths measures a list that each node has.
func lengths(nodes int, list func(node int) []int) (least int, mean float64, most int) {
	least = nodes
	total := 0
	for node := range nodes {
		length := len(list(node))
		least = min(least, length)
		most = max(most, length)
		total += length
	}
	return least, float64(total) / float64(nodes), most
}

func (f graphFacts) text() string {
	edges := fmt.Sprint(f.Edges)
	degree := fmt.Sprintf("%d to %d", f.DegreeMin, f.DegreeMax)
	connected := "yes"
	if !f.Connected {
		connected = fmt.Sprintf("no: %d components, and the diameter is the widest one's", f.Components)
	}
	if f.directedFacts != nil {
		edges += ", directed"
		degree += fmt.Sprintf(" out, %d to %d in", f.InDegreeMin, f.InDegreeMax)
		connected = "yes, strongly"
		if !f.Connected {
			connected = fmt.Sprintf("not strongly: %d components, and the diameter counts only nodes that can be reached",
				f.Components)
		}
		if !f.KeepsMean {
			connected += "; averaging does not preserve the mean"
		}
	}
	return fmt.Sprintf("nodes         %d\nedges         %s\ndegree        %s, mean %.2f\n"+
		"connected     %s\ndiameter      %d\nspectral gap  %.6g\n",
		f.Nodes, edges, degree, f.DegreeMean, connected, f.Diameter, f.SpectralGap)
}
