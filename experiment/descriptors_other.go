//go:build !unix

package experiment

// descriptorLimit returns 0: there is no limit to ask for.
func descriptorLimit() int { return 0 }
