package nn

import "github.com/starling-learn/starling/models/internal/ops"

// layer adds a declared layer to a graph.
type layer func(g *ops.Graph, x ops.Tensor) ops.Tensor

// chain runs layers one after the other. With none, it is the identity.
func chain(layers ...layer) layer {
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor {
		for _, l := range layers {
			x = l(g, x)
		}
		return x
	}
}

var relu layer = (*ops.Graph).ReLU

func (d *declaration) dense(name string, out int) layer {
	in := d.shape.Size()
	w := d.uniform(name+".weight", in, out, in)
	bias := d.uniform(name+".bias", in, out)
	d.reach(ops.Shape{C: out, H: 1, W: 1})
	d.FLOPs += 2 * int64(w.Size)
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.Dense(x, w, bias) }
}

func (d *declaration) conv(name string, out int, window ops.Window, biased bool) layer {
	fanIn := d.shape.C * window.Size * window.Size
	w := d.uniform(name+".weight", fanIn, out, d.shape.C, window.Size, window.Size)
	var bias ops.Param
	if biased {
		bias = d.uniform(name+".bias", fanIn, out)
	}
	d.reach(window.Output(d.shape, out))
	d.FLOPs += 2 * int64(w.Size) * int64(d.shape.H*d.shape.W)
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.Conv(x, w, bias, out, window) }
}

// same is the window that keeps an image's size, but for the stride.
func same(size, stride int) ops.Window {
	return ops.Window{Size: size, Stride: stride, Padding: size / 2}
}

// pool declares 2×2 max pooling. It can do a ReLU for free, as the two commute.
func (d *declaration) pool(relu bool) layer {
	d.reach(ops.Shape{C: d.shape.C, H: d.shape.H / 2, W: d.shape.W / 2})
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.Pool(x, relu) }
}

func (d *declaration) meanPool() layer {
	d.reach(ops.Shape{C: d.shape.C, H: 1, W: 1})
	return (*ops.Graph).MeanPool
}

// perChannel declares a tensor with a value for each channel, which starts as fill.
func (d *declaration) perChannel(name string, fill float32, statistic bool) ops.Param {
	return d.tensor(name, []int{d.shape.C}, statistic, draw{centre: fill})
}

func (d *declaration) groupNorm(name string, groups int) layer {
	weight := d.perChannel(name+".weight", 1, false)
	bias := d.perChannel(name+".bias", 0, false)
	d.LoneGroups = d.LoneGroups || d.shape.Size() == groups
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor { return g.GroupNorm(x, groups, weight, bias) }
}

// batchNorm declares batch norm of the input over divisor, which is how ScaleFL evens out the sub-models' widths.
func (d *declaration) batchNorm(name string, divisor float64) layer {
	weight := d.perChannel(name+".weight", 1, false)
	bias := d.perChannel(name+".bias", 0, false)
	var mean, variance ops.Param
	d.BatchNorm = true
	d.NeedsPairs = d.NeedsPairs || d.shape.H*d.shape.W == 1
	if !d.Spec.BatchStats {
		mean = d.perChannel(name+".running_mean", 0, true)
		variance = d.perChannel(name+".running_var", 1, true)
	}
	return func(g *ops.Graph, x ops.Tensor) ops.Tensor {
		return g.BatchNorm(x, divisor, weight, bias, mean, variance)
	}
}
