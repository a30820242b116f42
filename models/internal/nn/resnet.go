package nn

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/models/internal/ops"
)

const (
	maxDepth = 1202
	maxWidth = 16
)

// resnetStages returns the channels of each stage, and the blocks in a stage.
func resnetStages(name string) (stages []int, repeat int, err error) {
	depth, err := strconv.Atoi(strings.TrimPrefix(name, "resnet"))
	switch {
	case err == nil && depth == 18:
		return []int{64, 128, 256, 512}, 2, nil
	case err != nil || !strings.HasPrefix(name, "resnet") || depth < 8 || depth > maxDepth || depth%6 != 2:
		return nil, 0, fmt.Errorf("model %q is not a ResNet that exists: the depth is 18, or 6n+2 up to %d, "+
			"as in resnet8, resnet14, resnet20 or resnet110", name, maxDepth)
	}
	return []int{16, 32, 64}, (depth - 2) / 6, nil
}

// ResNetBlocks returns the number of residual blocks in the named ResNet.
func ResNetBlocks(name string) (int, error) {
	stages, repeat, err := resnetStages(name)
	return len(stages) * repeat, err
}

// adoptResNet checks a ResNet's settings, and keeps them.
func (d *declaration) adoptResNet(spec Spec, firstStage, blocks int) error {
	width := cmp.Or(spec.Width, 1)
	if !(width <= maxWidth && float64(firstStage)*width >= 1) {
		return fmt.Errorf("a width of %v is out of range for %s: %v to %d", width, spec.Name, 1/float64(firstStage), maxWidth)
	}
	for i, after := range spec.Exits {
		if after < 1 || after > blocks || i > 0 && after <= spec.Exits[i-1] {
			return fmt.Errorf("the exits %v do not fit %s: they are block counts from 1 to %d, in rising order",
				spec.Exits, spec.Name, blocks)
		}
	}
	if spec.LastExit < 0 || spec.LastExit > len(spec.Exits) {
		return fmt.Errorf("%s has no early exit %d", spec.Name, spec.LastExit)
	}
	d.Spec.Width, d.Spec.Exits, d.Spec.LastExit, d.Spec.BatchStats = width, slices.Clone(spec.Exits), spec.LastExit, spec.BatchStats
	return nil
}

func (d *declaration) resnet(spec Spec) error {
	stages, repeat, err := resnetStages(spec.Name)
	if err != nil {
		return err
	}
	if err := d.adoptResNet(spec, stages[0], len(stages)*repeat); err != nil {
		return err
	}
	width, depth, exits := d.Spec.Width, len(stages)*repeat, d.Spec.Exits
	if last := spec.LastExit; last > 0 {
		depth, exits = exits[last-1], exits[:last]
	}

	trunk := []layer{chain(d.convNorm("stem", int(float64(stages[0])*width), same(3, 1), width), relu)}
	shapes := []ops.Shape{d.shape} // after each number of blocks
	for i := range depth {
		stride := 1
		if i > 0 && i%repeat == 0 {
			stride = 2
		}
		trunk = append(trunk, d.block(fmt.Sprint("blocks.", i), int(float64(stages[i/repeat])*width), stride))
		shapes = append(shapes, d.shape)
	}

	var heads []layer
	trunkFLOPs := d.FLOPs
	for i, after := range exits {
		d.shape, d.FLOPs = shapes[after], trunkFLOPs
		heads = append(heads, d.exit(fmt.Sprint("exits.", i)))
	}
	if spec.LastExit == 0 {
		d.shape, d.FLOPs, exits = shapes[depth], trunkFLOPs, append(slices.Clone(exits), depth)
		heads = append(heads, chain(d.meanPool(), d.dense("fc", d.Spec.Classes)))
	}

	d.network = func(g *ops.Graph, x ops.Tensor, everyExit bool) (logits []ops.Tensor) {
		done := 0
		for i, after := range exits {
			x, done = chain(trunk[done:after+1]...)(g, x), after+1
			if everyExit || i == len(exits)-1 {
				logits = append(logits, heads[i](g, x))
			}
		}
		return logits
	}
	return nil
}

func (d *declaration) convNorm(name string, out int, window ops.Window, divisor float64) layer {
	return chain(d.conv(name+".conv", out, window, false), d.batchNorm(name+".bn", divisor))
}

func (d *declaration) block(name string, out, stride int) layer {
	in, width := d.shape, d.Spec.Width
	branch := chain(d.convNorm(name+".a", out, same(3, stride), width), relu, d.convNorm(name+".b", out, same(3, 1), width))
	skip := chain()
	if stride > 1 {
		d.shape = in
		skip = d.convNorm(name+".skip", out, same(1, stride), 1)
	}
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.AddReLU(branch(g, x), skip(g, x)) }
}

func (d *declaration) exit(name string) layer {
	var layers []layer
	for i := range 3 {
		layers = append(layers, d.convNorm(fmt.Sprint(name, ".convs.", i), d.shape.C, same(3, 1), d.Spec.Width), relu)
	}
	return chain(append(layers, d.meanPool(), d.dense(name+".fc", d.Spec.Classes))...)
}
