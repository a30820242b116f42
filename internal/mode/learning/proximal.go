package learning

// Proximal is a model whose learners can train as FedProx's clients do. With federated.proximal = μ, a client adds
// μ·(x − x₀) to the gradient of each step, where x₀ is the vector that its round began with. The loss that it reports
// is without that term.
type Proximal interface {
	Model
	// TakesProximal only marks the model, which reads μ from the config.
	TakesProximal()
}
