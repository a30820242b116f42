package nn

import (
	"fmt"
	"math"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/models/internal/ops"
)

// declaration lays out an architecture. Layers are declared in the order of the state
// dict, which need not be the order in which they run. The first error sticks.
type declaration struct {
	*Architecture
	shape ops.Shape // what the next layer receives
	err   error
}

func (d *declaration) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// reach records the shape of a layer's output.
func (d *declaration) reach(shape ops.Shape) {
	if shape.H < 1 || shape.W < 1 {
		d.fail(fmt.Errorf("an input of %s is too small: a layer that gets %s would leave nothing",
			flat.Dimensions(d.Spec.Input[:]), flat.Dimensions([]int{d.shape.C, d.shape.H, d.shape.W})))
	}
	d.shape = shape
	d.widest = max(d.widest, shape.Size())
}

// tensor adds a tensor to the layout, with the distribution of its initial values.
func (d *declaration) tensor(name string, shape []int, statistic bool, initial draw) ops.Param {
	t, err := d.Add(name, shape, statistic)
	if err != nil {
		d.fail(err)
	}
	d.draws = append(d.draws, initial)
	return ops.Param{Offset: t.Offset, Size: t.Size}
}

// uniform declares a trained tensor that starts within ±1/√fanIn, as PyTorch's dense layers and convolutions do.
func (d *declaration) uniform(name string, fanIn int, shape ...int) ops.Param {
	return d.tensor(name, shape, false, draw{spread: float32(1 / math.Sqrt(float64(fanIn)))})
}
