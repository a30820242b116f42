// Command learner is Starling with a model of its own. Try: go run . run curve.toml
package main

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"

	"github.com/starling-learn/starling/cli"
	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/node"
)

const bumps, testPoints = 32, 200

// curve fits a sum of bumps to a function on [0, 1], of which each node sees only its own stretch.
type curve struct {
	node.Setup
	train    configs.Train
	velocity [bumps]float64
}

func target(at float64) float64 { return math.Sin(9*at) + at }

// residual returns the model's error at a point, and each bump's height there.
func residual(x []float32, at float64) (miss float64, heights [bumps]float64) {
	for i, weight := range x {
		heights[i] = math.Exp(-math.Pow(at*(bumps-1)-float64(i), 2) / 2)
		miss += float64(weight) * heights[i]
	}
	return miss - target(at), heights
}

func (c *curve) Tensors() []node.Tensor    { return []node.Tensor{{Name: "weight", Shape: []int{bumps}}} }
func (c *curve) Initial() []float32        { return make([]float32, bumps) }
func (c *curve) Samples() int              { return c.train.Steps }
func (c *curve) Rate(int) float64          { return c.train.LR }
func (c *curve) Reset()                    { clear(c.velocity[:]) }
func (c *curve) Save(w io.Writer) error    { return binary.Write(w, binary.LittleEndian, &c.velocity) }
func (c *curve) Restore(r io.Reader) error { return binary.Read(r, binary.LittleEndian, &c.velocity) }

func (c *curve) Train(_ context.Context, round int, x []float32) ([]node.Metric, error) {
	// The points follow from the seed, the node and the round, so a resumed run draws the same ones.
	random := rand.New(rand.NewPCG(uint64(c.Config.Seed), uint64(round*c.Nodes+c.Node)))
	loss := 0.0
	for range c.train.Steps {
		miss, heights := residual(x, (float64(c.Node)+random.Float64())/float64(c.Nodes))
		loss += miss * miss / float64(c.train.Steps)
		for i, height := range heights {
			c.velocity[i] = c.train.Momentum*c.velocity[i] + 2*miss*height
			x[i] -= float32(c.Rate(round) * c.velocity[i])
		}
	}
	return []node.Metric{{Name: "loss", Value: loss}}, nil
}

func (c *curve) Evaluate(_ context.Context, x []float32) ([]node.Metric, error) {
	loss, worst := 0.0, 0.0
	for i := range testPoints {
		miss, _ := residual(x, float64(i)/(testPoints-1))
		loss += miss * miss / testPoints
		worst = max(worst, math.Abs(miss))
	}
	return []node.Metric{{Name: "loss", Value: loss}, {Name: "worst_error", Value: worst}}, nil
}

func newCurve(s node.Setup) (node.Learner, error) {
	return &curve{Setup: s, train: s.Config.Train}, nil
}

func main() { cli.Main(cli.Options{Learners: map[string]node.Factory{"curve": newCurve}}) }
