// Command strategy runs rotate.toml with its own sharing rule: each round, a node sends the next slice of its model.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/sharing"
)

// rotate cuts the model into slices, and averages one of them a round.
type rotate struct {
	sharing.Stateless
	slices int
}

func newRotate(s sharing.Setup) (sharing.Strategy, error) {
	if count, _ := s.Options["slices"].(int64); count > 0 {
		return rotate{slices: int(count)}, nil
	}
	return nil, fmt.Errorf("sharing.options.slices must be a whole number from 1, not %v", s.Options["slices"])
}

// slice returns the part of x whose turn it is.
func (r rotate) slice(round int, x []float32) []float32 {
	turn := round % r.slices
	return x[turn*len(x)/r.slices : (turn+1)*len(x)/r.slices]
}

func (r rotate) Share(dst []byte, round int, x []float32) ([]byte, error) {
	return binary.Append(dst, binary.LittleEndian, r.slice(round, x))
}

func (r rotate) Merge(round int, x []float32, received []sharing.Message) error {
	own := r.slice(round, x)
	merged := slices.Clone(own) // x must stay as it is if a message is rejected
	theirs := make([]float32, len(own))
	for _, m := range received {
		if n, err := binary.Decode(m.Payload, binary.LittleEndian, theirs); err != nil || n != len(m.Payload) {
			return m.Reject("the slice has the wrong length")
		}
		for i, v := range theirs {
			if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
				return m.Reject("the slice holds NaN or infinity")
			}
			merged[i] += float32(m.Weight) * (v - own[i])
		}
	}
	copy(own, merged)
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
