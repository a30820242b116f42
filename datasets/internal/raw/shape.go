package raw

import "fmt"

// Arrange sets the shape of a sample from that of the whole array, and puts the channels last.
func (s *Samples) Arrange(array []int) error {
	sample := array[1:]
	switch {
	case len(sample) == 1:
		s.Shape = [3]int{sample[0], 1, 1}
	case len(sample) == 2:
		s.Shape = [3]int{1, sample[0], sample[1]}
	case len(sample) == 3 && hasChannelsLast(sample):
		s.Shape = [3]int{sample[2], sample[0], sample[1]}
	case len(sample) == 3:
		s.Shape = [3]int(sample)
		ToChannelsLast(s.Bytes, s.Shape)
		ToChannelsLast(s.Floats, s.Shape)
	default:
		return fmt.Errorf("samples must be N×F, N×H×W, N×C×H×W or N×H×W×C, and the shape is %v", array)
	}
	return nil
}

// hasChannelsLast tells H×W×C from C×H×W. Height and width are the two equal sizes.
// Failing that, there are fewer channels than lines.
func hasChannelsLast(sizes []int) bool {
	switch {
	case sizes[1] == sizes[2]:
		return false
	case sizes[0] == sizes[1]:
		return true
	default:
		return sizes[2] < sizes[0]
	}
}

// ToChannelsLast reorders every sample of the given shape in place, from C×H×W to H×W×C.
func ToChannelsLast[T any](values []T, shape [3]int) {
	channels := shape[0]
	pixels := shape[1] * shape[2]
	if channels == 1 || pixels == 1 {
		return
	}
	planes := make([]T, channels*pixels)
	for ; len(values) > 0; values = values[len(planes):] {
		copy(planes, values)
		for c := range channels {
			for p, v := range planes[c*pixels:][:pixels] {
				values[p*channels+c] = v
			}
		}
	}
}
