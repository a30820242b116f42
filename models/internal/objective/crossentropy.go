// Package objective holds the tasks that the native trainer can learn. Each is an [nn.Objective].
package objective

import (
	"cmp"

	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/models/internal/nn"
)

// Labels gives the class of each sample.
type Labels interface {
	Label(i int) int
}

// Distillation makes early exits imitate the last one, as in ScaleFL. The zero value turns it off.
type Distillation struct{ Weight, Temperature float64 }

// exitWeight returns the share of the loss that exit j of m has, counting from 0. The shares rise evenly, and sum to 1.
func exitWeight(j, m int) float64 { return float64(j+1) / float64(m*(m+1)/2) }

// CrossEntropy is classification. The outputs are logits, and a sample's loss is −log softmax(logits)[label].
// With m exits, exit j from 1 has the weight j/(1+…+m).
type CrossEntropy struct {
	Labels  Labels
	Distill Distillation
	// Weights, if set, has a factor for the loss of each class's samples. A score leaves them out.
	Weights []float64
	// Relative divides a batch's loss by the sum of its samples' weights, as PyTorch does, and not by their number.
	// It is then no mean of what each sample would have alone, so the gradients of parts of a batch do not add up.
	Relative bool

	scratch []float64 // three values for each class
}

// Loss implements [nn.Objective].
func (c *CrossEntropy) Loss(exits []nn.Exit, samples []int) float64 {
	m := len(exits)
	teacher := exits[m-1].Output
	classes := len(teacher) / len(samples)
	if len(c.scratch) != 3*classes {
		c.scratch = make([]float64, 3*classes)
	}
	gradient := c.scratch[:classes]

	divisor := c.divisor(samples)
	total := 0.0
	for j, exit := range exits {
		for r, i := range samples {
			logits := exit.Output[r*classes:][:classes]
			label := c.Labels.Label(i)
			scale := exitWeight(j, m) * c.weight(label) / divisor
			loss := crossEntropy(gradient, logits, label)
			gradient[label]-- // the gradient is the probabilities less the one-hot label
			if c.Distill.Weight > 0 && j < m-1 {
				loss = c.addDistillation(loss, gradient, logits, teacher[r*classes:][:classes])
			}
			total += scale * loss
			for class, d := range gradient {
				exit.Gradient[r*classes+class] = float32(d * scale)
			}
		}
	}
	return total
}

func (c *CrossEntropy) weight(class int) float64 {
	if c.Weights == nil {
		return 1
	}
	return c.Weights[class]
}

// divisor returns what the sum of a batch's weighted losses is divided by.
func (c *CrossEntropy) divisor(samples []int) float64 {
	if !c.Relative {
		return float64(len(samples))
	}
	sum := 0.0
	for _, i := range samples {
		sum += c.weight(c.Labels.Label(i))
	}
	return cmp.Or(sum, 1) // a batch in which nothing counts has the loss 0, where PyTorch has NaN
}

// crossEntropy sets p to the softmax of the logits, and returns −log p[label].
// It takes that from the logits, so it stays finite where p[label] rounds to 0.
func crossEntropy(p []float64, logits []float32, label int) float64 {
	return softmax.Of(p, logits, 1) - float64(logits[label])
}

// addDistillation adds weight·τ²·KL(p ‖ q)/classes to a sample's loss, where p and q are the softmax of the
// teacher's and the student's logits at the temperature τ. The teacher counts as a constant, so the
// gradient gains weight·τ·(q − p)/classes.
func (c *CrossEntropy) addDistillation(loss float64, gradient []float64, student, teacher []float32) float64 {
	classes := len(student)
	tau := c.Distill.Temperature
	weight := c.Distill.Weight / float64(classes)
	p := c.scratch[classes:][:classes]
	q := c.scratch[2*classes:][:classes]
	shift := softmax.Of(q, student, tau) - softmax.Of(p, teacher, tau)
	for i := range p {
		logRatio := float64(teacher[i]-student[i])/tau + shift // log(p[i]/q[i])
		loss += weight * tau * tau * p[i] * logRatio
		gradient[i] += float64(weight * tau * (q[i] - p[i]))
	}
	return loss
}
