package raw

import (
	"fmt"
	"slices"
)

// The layouts that a user can choose for an array of images.
const (
	ChannelsFirst = "channels-first"
	ChannelsLast  = "channels-last"
)

// OfferRegression ends the refusal of a label that is a fraction.
const OfferRegression = "to predict numbers, add these lines to the config:\n[data]\ntask = \"regression\""

// Request is what the readers of images and arrays must know besides their files.
type Request struct {
	// FirstRules asks for the samples that the first version of the rules gave, faults and all, so that old runs resume.
	FirstRules bool
	// Regression takes the labels for numbers to predict.
	Regression bool
	// Layout is ChannelsFirst or ChannelsLast. With anything else it is guessed.
	Layout string
	// Model is the shape that a saved model takes, or zero.
	Model [3]int
	// Resize is the height and width that all images get, or zero.
	Resize [2]int
	// Notes collects what the user should know.
	Notes *[]string
}

// Resizes reports whether images are brought to one size.
func (q Request) Resizes() bool { return q.Resize != [2]int{} }

// HasLayout reports whether the user has chosen a layout.
func (q Request) HasLayout() bool { return q.Layout == ChannelsFirst || q.Layout == ChannelsLast }

// Notef adds a note, unless it is there already.
func (q Request) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(*q.Notes, note) {
		*q.Notes = append(*q.Notes, note)
	}
}
