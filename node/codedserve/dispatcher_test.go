package codedserve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// desk plays the workers, whose model doubles its input. It is linear, so it is its own parity model.
type desk struct {
	*dispatcher
	now       time.Time
	jobs      []deskJob
	replies   map[int][]float32
	estimates map[int]bool
}

type deskJob struct {
	worker, task int
	input        []float32
}

func newDesk(t *testing.T, s scheme) *desk {
	s.Window, s.Grace = 50*time.Millisecond, 5*time.Millisecond
	d := &desk{now: time.Unix(1, 0), replies: map[int][]float32{}, estimates: map[int]bool{}}
	d.dispatcher = newDispatcher(s,
		func(worker, task int, input []float32) { d.jobs = append(d.jobs, deskJob{worker, task, input}) },
		func(query int, logits []float32, reconstructed bool) {
			if _, again := d.replies[query]; again || logits == nil {
				t.Fatalf("%+v: query %d was answered twice, or with nothing", s, query)
			}
			d.replies[query], d.estimates[query] = logits, reconstructed
		})
	return d
}

func (d *desk) ask(id int) { d.submit(d.now, id, []float32{float32(id), 1}) }

func (d *desk) work(i int, noise float32) {
	j := d.jobs[i]
	d.jobs = slices.Delete(d.jobs, i, i+1)
	d.result(d.now, j.worker, j.task, []float32{2*j.input[0] + noise, 2*j.input[1] - noise})
}

func (d *desk) pass(time time.Duration) {
	d.now = d.now.Add(time)
	d.tick(d.now)
}

var schemes = []scheme{
	{Name: none, K: 4}, {Name: replicate, K: 4}, {Name: parity, K: 4}, {Name: parity, K: 1},
	{Name: berrut, K: 4, Stragglers: 1}, {Name: berrut, K: 3, Stragglers: 2}, {Name: berrut, K: 2, Stragglers: 1, Errors: 1},
}

func TestEveryQueryIsAnsweredOnceWhateverHappens(t *testing.T) {
	for seed := range uint64(700) {
		r, s := rand.New(rand.NewPCG(seed, 0)), schemes[int(seed)%len(schemes)]
		d, queries, losses := newDesk(t, s), 0, 0
		for range 300 {
			switch w, event := r.IntN(s.Workers()), r.IntN(20); {
			case event < 6:
				d.ask(queries)
				queries++
			case event < 16 && len(d.jobs) > 0:
				d.work(r.IntN(len(d.jobs)), 0)
			case event == 16 && w > 0 && losses < maxTries/2:
				d.setDown(d.now, w, !d.down[w])
				losses++
			default:
				d.pass(time.Duration(r.IntN(20)) * time.Millisecond)
			}
		}
		for d.pass(time.Second); len(d.jobs) > 0; d.pass(time.Second) {
			d.work(0, 0)
		}
		if len(d.replies) != queries || len(d.tasks) > 0 || !d.next().IsZero() {
			t.Fatalf("seed %d, %+v: %d of %d queries answered, %d tasks left", seed, s, len(d.replies), queries, len(d.tasks))
		}
		for id, logits := range d.replies {
			if (s.Name != berrut || !d.estimates[id]) && !slices.Equal(logits, []float32{float32(2 * id), 2}) {
				t.Fatalf("seed %d, %+v: query %d got %v", seed, s, id, logits)
			}
		}
	}
}

func TestParityWaitsItsGraceAndThenEstimates(t *testing.T) {
	d := newDesk(t, scheme{Name: parity, K: 2})
	d.ask(3)
	d.ask(4)
	d.work(2, 0)
	d.work(1, 0)
	d.pass(4 * time.Millisecond)
	if len(d.replies) != 1 {
		t.Fatalf("within the grace: %v", d.replies)
	}
	d.pass(time.Millisecond)
	if d.replies[3][0] != 6 || !d.estimates[3] || d.estimates[4] {
		t.Errorf("replies %v, estimates %v", d.replies, d.estimates)
	}
}

func TestALoneQueryIsServedUncodedEvenWithALiar(t *testing.T) {
	for _, s := range schemes {
		d := newDesk(t, s)
		d.ask(7)
		d.pass(50 * time.Millisecond)
		for noise := float32(100 * s.Errors); len(d.jobs) > 0; noise = 0 {
			d.work(0, noise)
		}
		if !slices.Equal(d.replies[7], []float32{14, 2}) || d.estimates[7] {
			t.Errorf("%+v: %v", s, d.replies)
		}
	}
}

func TestAWrongAnswerIsLocated(t *testing.T) {
	s := scheme{Name: berrut, K: 4, Stragglers: 1, Errors: 1}
	for liar := range s.Workers() {
		d := newDesk(t, s)
		for id := range s.K {
			d.ask(id)
		}
		for len(d.jobs) > 0 {
			var noise float32
			if d.jobs[0].worker == liar {
				noise = 50
			}
			d.work(0, noise)
		}
		for id := range s.K {
			if math.Abs(float64(d.replies[id][0])-float64(2*id)) > 0.6 {
				t.Errorf("worker %d lies: %v", liar, d.replies)
			}
		}
	}
}
