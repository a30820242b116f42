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
	maxDepth = 1202 // in layers
	maxWidth = 16   // times the usual channels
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
		return fmt.Errorf("a width of %v is out of range for %s: %v to %d",
			width, spec.Name, 1/float64(firstStage), maxWidth)
	}
	for i, after := range spec.Exits {
		if after < 1 || after > blocks || (i > 0 && after <= spec.Exits[i-1]) {
			return fmt.Errorf("the exits %v do not fit %s: they are block counts from 1 to %d, in rising order",
				spec.Exits, spec.Name, blocks)
		}
	}
	if spec.LastExit < 0 || spec.LastExit > len(spec.Exits) {
		return fmt.Errorf("%s has no early exit %d", spec.Name, spec.LastExit)
	}
	d.Spec.Width = width
	d.Spec.Exits = slices.Clone(spec.Exits)
	d.Spec.LastExit = spec.LastExit
	d.Spec.BatchStats = spec.BatchStats
	return nil
}

// resnet declares a trunk of residual blocks, and a head for each exit. The state dict lists
// the whole trunk first, so each head goes back to the shape at the place where it branches off.
func (d *declaration) resnet(spec Spec) error {
	stages, repeat, err := resnetStages(spec.Name)
	if err != nil {
		return err
	}
	if err := d.adoptResNet(spec, stages[0], len(stages)*repeat); err != nil {
		return err
	}
	blocks := len(stages) * repeat
	exits := d.Spec.Exits
	if last := spec.LastExit; last > 0 {
		blocks = exits[last-1]
		exits = exits[:last]
	}
	trunk, shapes := d.trunk(stages, repeat, blocks)

	// Only the last head counts towards the FLOPs, as a prediction runs no other.
	trunkFLOPs := d.FLOPs
	var heads []layer
	for i, after := range exits {
		d.shape = shapes[after]
		d.FLOPs = trunkFLOPs
		heads = append(heads, d.exit(fmt.Sprint("exits.", i)))
	}
	if spec.LastExit == 0 {
		d.shape = shapes[blocks]
		d.FLOPs = trunkFLOPs
		heads = append(heads, chain(d.meanPool(), d.dense("fc", d.Outputs())))
		exits = append(slices.Clone(exits), blocks)
	}
	d.network = branching(trunk, heads, exits)
	return nil
}

// trunk declares the stem and then the blocks. It returns them with the shape that each gives.
func (d *declaration) trunk(stages []int, repeat, blocks int) ([]layer, []ops.Shape) {
	width := d.Spec.Width
	channels := func(stage int) int { return int(float64(stages[stage]) * width) }
	layers := []layer{chain(d.convNorm("stem", channels(0), same(3, 1), width), relu)}
	shapes := []ops.Shape{d.shape}
	for i := range blocks {
		stride := 1
		if i > 0 && i%repeat == 0 { // every stage but the first starts by halving the image
			stride = 2
		}
		layers = append(layers, d.block(fmt.Sprint("blocks.", i), channels(i/repeat), stride))
		shapes = append(shapes, d.shape)
	}
	return layers, shapes
}

// branching returns the network in which heads[i] takes the output of trunk[exits[i]].
func branching(trunk, heads []layer, exits []int) network {
	return func(g *ops.Graph, x ops.Tensor, everyExit bool) []ops.Tensor {
		var outputs []ops.Tensor
		done := 0
		for i, after := range exits {
			x = chain(trunk[done:after+1]...)(g, x)
			done = after + 1
			if everyExit || i == len(exits)-1 {
				outputs = append(outputs, heads[i](g, x))
			}
		}
		return outputs
	}
}

// convNorm declares a convolution and its batch norm, which would cancel a bias.
func (d *declaration) convNorm(name string, out int, window ops.Window, divisor float64) layer {
	return chain(d.conv(name+".conv", out, window, false), d.batchNorm(name+".bn", divisor))
}

// block declares a basic residual block. Where it changes the shape, its skip path is a 1×1 convolution.
func (d *declaration) block(name string, out, stride int) layer {
	in := d.shape
	branch := chain(
		d.convNorm(name+".a", out, same(3, stride), d.Spec.Width), relu,
		d.convNorm(name+".b", out, same(3, 1), d.Spec.Width))
	skip := chain()
	if stride > 1 {
		d.shape = in
		skip = d.convNorm(name+".skip", out, same(1, stride), 1)
	}
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.AddReLU(branch(g, x), skip(g, x)) }
}

// exit declares the head of an early exit: three convolutions, pooling and a dense layer.
func (d *declaration) exit(name string) layer {
	var layers []layer
	for i := range 3 {
		layers = append(layers, d.convNorm(fmt.Sprint(name, ".convs.", i), d.shape.C, same(3, 1), d.Spec.Width), relu)
	}
	layers = append(layers, d.meanPool(), d.dense(name+".fc", d.Outputs()))
	return chain(layers...)
}
