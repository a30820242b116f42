package datasets_test

import (
	"fmt"
	"log"

	"github.com/starling-learn/starling/datasets"
)

func Example() {
	data, err := datasets.Load(datasets.Options{Name: "fashion-mini"})
	if err != nil {
		log.Fatal(err)
	}
	shards, err := data.Train.Partition(datasets.PartitionOptions{Kind: "contiguous", Nodes: 4})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(shards[0]), data.Schema.Classes[data.Train.Label(shards[0][0])])
	// Output: 1500 Ankle boot
}
