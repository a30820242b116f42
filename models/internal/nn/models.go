package nn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/models/internal/ops"
)

// maxLayers bounds the lists of layers that a config or a model file may hold.
const maxLayers = 256

// model declares the named architecture. python/starling/_architectures.py defines the same ones in PyTorch.
func (d *declaration) model(spec Spec) error {
	switch {
	case spec.Name == "linear":
		return d.mlp(nil)
	case spec.Name == "mlp":
		return d.mlp(spec.Hidden)
	case spec.Name == "cnn":
		d.cnn()
	case spec.Name == "lenet":
		d.lenet()
	case spec.Name == "custom":
		return d.custom(spec.Layers)
	case strings.HasPrefix(spec.Name, "resnet"):
		return d.resnet(spec)
	default:
		known := []string{"linear", "mlp", "cnn", "lenet", "resnet18", "resnet20", "custom"}
		return suggest.Unknown("model", spec.Name, known)
	}
	return nil
}

// sequence makes the network a chain of layers, with one exit.
func (d *declaration) sequence(layers ...layer) {
	all := chain(layers...)
	d.network = func(g *ops.Graph, x ops.Tensor, _ bool) []ops.Tensor { return []ops.Tensor{all(g, x)} }
}

func (d *declaration) mlp(hidden []int) error {
	if len(hidden) > maxLayers || slices.ContainsFunc(hidden, func(n int) bool { return n < 1 }) {
		return fmt.Errorf("model.hidden must list at most %d sizes, each at least 1", maxLayers)
	}
	d.Spec.Hidden = slices.Clone(hidden)
	var layers []layer
	for i, size := range hidden {
		layers = append(layers, d.dense(fmt.Sprint("fc", i+1), size), relu)
	}
	layers = append(layers, d.dense(fmt.Sprint("fc", len(hidden)+1), d.Outputs()))
	d.sequence(layers...)
	return nil
}

func (d *declaration) cnn() {
	d.sequence(
		d.conv("conv1", 32, same(3, 1), true), d.pool(true),
		d.conv("conv2", 32, same(3, 1), true), d.pool(true),
		d.conv("conv3", 32, same(3, 1), true), d.pool(true),
		d.dense("fc1", 64), relu,
		d.dense("fc2", d.Outputs()))
}

func (d *declaration) lenet() {
	d.sequence(
		d.conv("conv1", 32, same(5, 1), true), d.groupNorm("gn1", 2), d.pool(true),
		d.conv("conv2", 32, same(5, 1), true), d.groupNorm("gn2", 2), d.pool(true),
		d.conv("conv3", 64, same(5, 1), true), d.groupNorm("gn3", 2), d.pool(true),
		d.dense("fc1", d.Outputs()))
}
