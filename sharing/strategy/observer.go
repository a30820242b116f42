package strategy

// Observer is told, during Share, which indices go out, and the scores that they were
// chosen by, if any. It must not keep either.
type Observer func(indices []int32, scores []float32)

// Observable is a strategy that shares a choice of indices.
type Observable interface{ SetObserver(Observer) }

type observed struct{ observer Observer }

func (o *observed) SetObserver(observer Observer) { o.observer = observer }

func (o *observed) observe(indices []int32, scores []float32) {
	if o.observer != nil {
		o.observer(indices, scores)
	}
}
