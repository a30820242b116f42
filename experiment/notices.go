package experiment

import (
	"math"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/cluster"
)

const (
	progressInterval = 200 * time.Millisecond
	// maxSubjects bounds the notices about single nodes. Their events.jsonl have the rest.
	maxSubjects = 24
)

// notice passes a message on to the user, where there is no run and only one goroutine has any.
func (d *draft) notice(message string) {
	if d.Notice != nil {
		d.Notice(message)
	}
}

// tell passes a message on to the user.
func (r *run) tell(message string) { r.notify("", message) }

// notify passes a message on, unless one on the same subject has been. An empty subject is always new.
func (r *run) notify(subject, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Notice == nil || subject != "" && (r.subjects[subject] || len(r.subjects) >= maxSubjects) {
		return
	}
	r.subjects[subject] = true
	r.Notice(message)
}

// announce passes a message on, unless it is the last that was on its subject. All nodes may so report one change.
func (r *run) announce(subject, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Notice == nil || r.announced[subject] == message {
		return
	}
	r.announced[subject] = message
	r.Notice(message)
}

func (r *run) ownProgress() cluster.Progress {
	parts := make([]cluster.Progress, len(r.members))
	for i, m := range r.members {
		parts[i] = m.Progress()
	}
	return cluster.Gather(parts...)
}

func meansOf(p cluster.Progress) map[string]float64 {
	means := map[string]float64{}
	for name, mean := range p.Scores {
		means[name] = mean.Sum / float64(mean.Count)
	}
	return means
}

func (r *run) showProgress() (stop func()) {
	show := func() {
		whole := r.cluster.WholeProgress()
		if r.Progress == nil || whole.Round < 0 {
			return
		}
		metrics := meansOf(whole)
		p := Progress{Round: whole.Round, Rounds: r.rounds(), Unit: r.outline.Unit, BytesSent: whole.BytesSent}
		p.metrics = &metrics
		p.MostRounds = p.Round
		if r.outline.Unaligned {
			p.MostRounds = max(p.Round, whole.MostRounds)
		}
		p.Elapsed = time.Duration(math.Round(whole.Seconds * float64(time.Second)))
		p.Duration = r.duration()
		p.Simulated = r.simulated()
		if accuracy, measured := metrics[learning.Accuracy]; measured {
			p.Accuracy = &accuracy
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Progress(p)
	}
	ticker := time.NewTicker(progressInterval)
	quit := make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				show()
			case <-quit:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		quit <- struct{}{}
		show()
	}
}
