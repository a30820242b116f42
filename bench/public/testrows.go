//go:build ignore

// Testrows prints the first column of the rows that Starling holds out of a table, for compare.py.
//
//	testrows TABLE classification|regression SEED
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/starling-learn/starling/datasets"
)

func main() {
	seed, err := strconv.ParseInt(os.Args[3], 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	data, err := datasets.Load(datasets.Options{
		Path: os.Args[1], Regression: os.Args[2] == "regression", Seed: seed, Mean: []float64{0}, Std: []float64{1},
	})
	if err != nil {
		log.Fatal(err)
	}
	row := make([]float32, 1)
	for i := range data.Test.Len() {
		data.Test.Fill(row, i)
		fmt.Println(row[0])
	}
}
