package nn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/models/internal/ops"
)

// Layer is one entry of a custom model. docs/models.md says what each type takes.
type Layer struct {
	Type    string  `json:"type"`
	Out     int     `json:"out,omitempty"`
	Size    int     `json:"size,omitempty"`
	Stride  int     `json:"stride,omitempty"`
	Padding int     `json:"padding,omitempty"`
	Groups  int     `json:"groups,omitempty"`
	Rate    float64 `json:"rate,omitempty"`
}

// maxWindow bounds a convolution's size and stride.
const maxWindow = 31

// custom declares a list of layers and an output layer. Tensors are named by position, as
// in the torch.nn.Sequential that has a Flatten before the first dense layer on an image.
func (d *declaration) custom(list []Layer) error {
	if len(list) > maxLayers {
		return fmt.Errorf("model.layers may list at most %d layers", maxLayers)
	}
	d.Spec.Layers = slices.Clone(list)
	list = append(slices.Clone(list), Layer{Type: "dense", Out: d.Outputs()})
	var layers []layer
	isVector := d.shape.H*d.shape.W == 1
	position := 0 // in the Sequential
	for i, l := range list {
		if l.Type == "dense" && !isVector {
			position++ // the Flatten
			isVector = true
		}
		var next layer
		var err error
		switch {
		case l.Type == "relu" && list[i+1].Type == "pool": // the list ends with a dense layer, so i+1 exists
			next = chain() // the pooling does it
		case isVector && (l.Type == "conv" || l.Type == "pool"):
			err = errors.New("it needs an image, and gets a flat vector")
		default:
			afterReLU := i > 0 && list[i-1].Type == "relu"
			next, err = d.customLayer(strconv.Itoa(position), l, afterReLU)
		}
		if err := cmp.Or(err, l.unused(), d.err); err != nil {
			return fmt.Errorf("model.layers, layer %d (%s): %w", i+1, l.Type, err)
		}
		layers = append(layers, next)
		position++
	}
	d.sequence(layers...)
	return nil
}

// unused refuses settings that the layer's type would ignore.
func (l Layer) unused() error {
	used := Layer{Type: l.Type}
	switch l.Type {
	case "conv":
		used = Layer{Type: l.Type, Out: l.Out, Size: l.Size, Stride: l.Stride, Padding: l.Padding}
	case "dense":
		used.Out = l.Out
	case "pool":
		used.Size = l.Size
	case "norm":
		used.Groups = l.Groups
	case "dropout":
		used.Rate = l.Rate
	}
	if l != used {
		return errors.New("it has a setting that belongs to another type of layer")
	}
	return nil
}

// customLayer checks one layer's settings, and declares it.
func (d *declaration) customLayer(name string, l Layer, afterReLU bool) (layer, error) {
	if (l.Type == "dense" || l.Type == "conv") && (l.Out < 1 || l.Out > flat.MaxSize) {
		return nil, errors.New("it needs `out`, its number of outputs or channels")
	}
	switch l.Type {
	case "dense":
		return d.dense(name, l.Out), nil
	case "conv":
		w := ops.Window{Size: cmp.Or(l.Size, 3), Stride: cmp.Or(l.Stride, 1), Padding: l.Padding}
		if min(w.Size, w.Stride) < 1 || max(w.Size, w.Stride) > maxWindow || w.Padding < 0 || w.Padding >= w.Size {
			return nil, fmt.Errorf("size and stride must be 1 to %d, and padding 0 to size − 1", maxWindow)
		}
		return d.conv(name, l.Out, w, true), nil
	case "relu":
		return relu, nil
	case "pool":
		if cmp.Or(l.Size, 2) != 2 {
			return nil, errors.New("only 2×2 pooling is available")
		}
		return d.pool(afterReLU), nil
	case "norm":
		if l.Groups == 0 {
			return d.batchNorm(name, 1), nil
		}
		if l.Groups < 0 || d.shape.C%l.Groups != 0 {
			return nil, fmt.Errorf("%d channels cannot be divided into %d groups", d.shape.C, l.Groups)
		}
		return d.groupNorm(name, l.Groups), nil
	case "dropout":
		if !(l.Rate >= 0 && l.Rate < 1) {
			return nil, errors.New("its rate must be at least 0 and below 1")
		}
		if l.Rate == 0 {
			return chain(), nil
		}
		return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.Dropout(x, l.Rate) }, nil
	}
	return nil, suggest.Unknown("type", l.Type, []string{"dense", "conv", "pool", "norm", "relu", "dropout"})
}
