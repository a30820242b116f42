package python

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/node"
)

// model is what the learners of one level have in common. Without ScaleFL, all are of one level.
type model struct {
	// first is the learner that stands for them.
	first   *learner
	byID    map[int]*learner
	layout  *flat.Layout
	initial []float32
}

func (m *model) Layout() *flat.Layout { return m.layout }
func (m *model) Initial() []float32   { return m.initial }

func (m *model) Describe() string {
	return fmt.Sprintf("%s, %s shared parameters", m.first.model.Class, humanize.Comma(int64(m.layout.Parameters())))
}

// TakesProximal implements learning.Proximal. The workers add the term, or refuse a learner whose steps they cannot reach.
func (*model) TakesProximal() {}

// Memory is that of this process, in which the learners take none.
func (*model) Memory() (perCore, perLearner int64, err error) { return 0, 0, nil }

func (m *model) NewLearner(a learning.Assignment) node.Learner {
	if l, here := m.byID[a.Node]; here {
		l.fresh = a.Fresh
		return l
	}
	return observer{}
}

// Save writes a coordinator's model. It has no private tensors.
func (m *model) Save(path string, x []float32) error { return m.first.write("write global", path, x) }

// scalable is ScaleFL's global model. It has every tensor of every level, as the largest level that has it does.
type scalable struct {
	model
	levels []learning.Model
}

func (s *scalable) Levels() []learning.Model { return s.levels }
func (*scalable) Exits() []int               { return nil } // they are the user's to place

// assemble checks that the learners mean one model, and describes it.
func (t *Team) assemble(ctx context.Context, learners []*learner) error {
	var levels []*model
	for level := range t.levelCount() {
		ofOthers := func(l *learner) bool { return l.level != level }
		m, err := t.newModel(ctx, slices.DeleteFunc(slices.Clone(learners), ofOthers))
		if err != nil {
			return err
		}
		levels = append(levels, m)
	}
	top := levels[len(levels)-1]
	t.Model = top
	if t.request.Levels != nil {
		global, err := nest(levels)
		if err != nil {
			return err
		}
		t.Model = global
	}
	t.describe(levels)
	t.Notes = slices.Compact(t.Notes) // the levels may all have the same
	return t.checkPrivate(learners)
}

// newModel returns the model of one level's learners.
func (t *Team) newModel(ctx context.Context, learners []*learner) (*model, error) {
	first := learners[0]
	initial, err := first.vector(ctx)
	if err != nil {
		return nil, err
	}
	for _, tensor := range first.layout.Tensors {
		if !kernel.Finite(tensor.Of(initial)) {
			return nil, fmt.Errorf("the model of %s starts with NaN or infinity in %s", first.name, tensor.Name)
		}
	}
	t.Notes = append(t.Notes, first.model.Notes...)
	m := &model{first: first, byID: map[int]*learner{}, layout: &first.layout, initial: initial}
	for _, l := range learners {
		if err := agree(first, l); err != nil {
			return nil, err
		}
		l.initial = initial
		if !l.standIn {
			m.byID[l.id] = l
		}
	}
	if i := slices.IndexFunc(learners, func(l *learner) bool { return l.digest != first.digest }); i >= 0 {
		return m, t.noteOtherStart(ctx, m, learners[i])
	}
	return m, nil
}

// noteOtherStart tells the user of a learner that was not made with the model's initial vector.
func (t *Team) noteOtherStart(ctx context.Context, m *model, other *learner) error {
	x, err := other.vector(ctx)
	if err != nil {
		return err
	}
	for _, tensor := range m.layout.Tensors {
		if slices.Equal(tensor.Of(x), tensor.Of(m.initial)) {
			continue
		}
		t.Notes = append(t.Notes, fmt.Sprintf("make gave %s another %s than %s, whose model all start from; "+
			"on several machines that is refused. If the tensor is each node's own, name it in python.private. Otherwise "+
			"build the model before anything random that depends on the node, or that is cached",
			other.name, tensor.Name, m.first.name))
		break
	}
	return nil
}

// nest joins the levels, which are given smallest first.
func nest(levels []*model) (*scalable, error) {
	global := &scalable{model: model{first: levels[len(levels)-1].first, layout: &flat.Layout{}}}
	type origin struct {
		flat.Tensor
		level int
	}
	origins := map[string]origin{}
	for level, m := range slices.Backward(levels) {
		for _, t := range m.layout.Tensors {
			whole, known := origins[t.Name]
			if known && !isCorner(t, whole.Tensor) {
				return nil, fmt.Errorf("the shape of %s is %s at level %d and %s at level %d, but in scalefl "+
					"a tensor must be a leading corner of that of a larger level",
					t.Name, flat.Dimensions(t.Shape), level, flat.Dimensions(whole.Shape), whole.level)
			}
			if known {
				continue
			}
			if _, err := global.layout.Add(t.Name, t.Shape, t.Statistic); err != nil {
				return nil, fmt.Errorf("the levels together cannot be shared: %w", err)
			}
			origins[t.Name] = origin{t, level}
			global.initial = append(global.initial, t.Of(m.initial)...)
		}
	}
	for _, m := range levels {
		global.levels = append(global.levels, m)
	}
	return global, nil
}

func isCorner(part, whole flat.Tensor) bool {
	fits := func(n, limit int) bool { return n <= limit }
	return part.Statistic == whole.Statistic && slices.EqualFunc(part.Shape, whole.Shape, fits)
}

// checkPrivate refuses a pattern that names no tensor of any learner, as a slip there would send what was to be kept.
func (t *Team) checkPrivate(learners []*learner) error {
	c := t.request.Config
	for _, pattern := range c.Python.Private {
		matches := func(l *learner) bool { return !slices.Contains(l.model.Unmatched, pattern) }
		if slices.ContainsFunc(learners, matches) {
			continue
		}
		var names []string
		for _, tensor := range t.Model.Layout().Tensors {
			names = append(names, tensor.Name)
		}
		return mode.Blame(c, "python.private", "python.private has %q, which matches no tensor; these would be shared: %s",
			pattern, abridge(names))
	}
	return nil
}

// maxShapeFacts bounds what machines send each other when they meet. The fingerprint covers the other tensors.
const maxShapeFacts = 300

// describe fills in the facts and the details. The config does not say what the model is, so the model itself is compared.
func (t *Team) describe(levels []*model) {
	initial := flat.Digest(t.Model.Initial())[:mode.FingerprintLength]
	t.Facts = map[string]string{"the initial model (build it from the same seed everywhere)": initial}
	for level, m := range levels {
		of := ""
		if len(levels) > 1 {
			of = fmt.Sprint(" at level ", level)
		}
		t.Facts["the fingerprint of the shared tensors' names and shapes"+of] = fingerprint(m.first.model.Shared)
		t.Facts["the fingerprint of the frozen parameters"+of] = fingerprint(m.first.model.Frozen)
	}
	tensors := t.Model.Layout().Tensors
	for _, tensor := range tensors[:min(len(tensors), maxShapeFacts)] {
		t.Facts["the shape of "+tensor.Name] = flat.Dimensions(tensor.Shape)
	}
	t.Details = levels[len(levels)-1].first.model.details()
	workers := fmt.Sprintf("%s; workers: %d, threads in each: %d; their memory is not counted below",
		t.workers[0].runtime, len(t.workers), t.request.Config.Python.Threads)
	t.Details = append(t.Details, [2]string{"python", workers})
}
