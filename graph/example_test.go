package graph_test

import (
	"fmt"
	"log"

	"github.com/starling-learn/starling/graph"
)

func Example() {
	g, err := graph.Generate(graph.Options{Kind: "star", Nodes: 4})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(g.Neighbours(0), g.Weight(1, 0), g.Weight(1, 1))
	fmt.Printf("gap %.2f\n", g.SpectralGap())
	// Output:
	// [1 2 3] 0.25 0.75
	// gap 0.25
}
