package nn

import "github.com/starling-learn/starling/internal/numeric/softmax"

// Distillation makes early exits imitate the last one. The zero value turns it off.
type Distillation struct{ Weight, Temperature float64 }

// classifier computes the classification loss. It holds scratch space of one float per class.
type classifier struct{ p, student, teacher []float64 }

func (c *classifier) resize(classes int) {
	if len(c.p) != classes {
		c.p, c.student, c.teacher = make([]float64, classes), make([]float64, classes), make([]float64, classes)
	}
}

// exitLoss returns one sample's cross-entropy plus, if there are teacher logits,
// weight·τ²·KL(teacher ‖ z)/classes. It sets dz to the gradient of that, times scale.
func (c *classifier) exitLoss(dz, z, teacher []float32, label int, distill Distillation, scale float64) float64 {
	loss := softmax.Of(c.p, z, 1) - float64(z[label])
	c.p[label]--
	if teacher != nil {
		tau, weight := distill.Temperature, distill.Weight/float64(len(z))
		shift := softmax.Of(c.student, z, tau) - softmax.Of(c.teacher, teacher, tau)
		for i, target := range c.teacher {
			loss += weight * tau * tau * target * (float64(teacher[i]-z[i])/tau + shift)
			c.p[i] += float64(weight * tau * (c.student[i] - target))
		}
	}
	for i, d := range c.p {
		dz[i] = float32(d * scale)
	}
	return loss
}
