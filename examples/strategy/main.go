// Command strategy runs rotate.toml with its own sharing rule: each round, a node sends the next slice of its model.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/sharing"
)

type rotate struct {
	sharing.Stateless
	slices int
}

func newRotate(s sharing.Setup) (sharing.Strategy, error) {
	if slices, _ := s.Options["slices"].(int64); slices > 0 {
		return rotate{slices: int(slices)}, nil
	}
	return nil, fmt.Errorf("sharing.options.slices must be a whole number from 1, not %v", s.Options["slices"])
}

func (r rotate) Share(dst []byte, t int, x []float32) ([]byte, error) {
	return binary.Append(dst, binary.LittleEndian, x[t%r.slices*len(x)/r.slices:(t%r.slices+1)*len(x)/r.slices])
}

func (r rotate) Merge(t int, x []float32, received []sharing.Message) error {
	x = x[t%r.slices*len(x)/r.slices : (t%r.slices+1)*len(x)/r.slices]
	merged, theirs := append([]float32{}, x...), make([]float32, len(x))
	for _, m := range received {
		if n, err := binary.Decode(m.Payload, binary.LittleEndian, theirs); err != nil || n != len(m.Payload) {
			return m.Reject("the slice has the wrong length")
		}
		for i := range x {
			merged[i] += float32(m.Weight) * (theirs[i] - x[i])
		}
	}
	copy(x, merged)
	return nil
}

func main() {
	config, err := configs.Load("rotate.toml")
	if err != nil {
		log.Fatal(err)
	}
	options := experiment.Options{Out: "runs/rotate", Strategies: map[string]sharing.Factory{"rotate": newRotate}}
	summary, err := experiment.Run(context.Background(), config, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("accuracy %.1f%%, %d bytes sent\n", *summary.AccuracyMean, summary.BytesSent)
}
