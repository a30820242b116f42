package inference

import (
	"testing"

	"github.com/starling-learn/starling/datasets"
)

// Two pixels shrink to their mean, which is rounded to the depth that was sent.
func TestPixelsAreResizedIfTheModelWasTrainedSo(t *testing.T) {
	s := datasets.Schema{Shape: [3]int{2, 1, 1}, Mean: []float32{0, 0}, Std: []float32{1, 1}, Resize: true}
	m := echoing(s)
	const means = `"data":[0.2,0.6]`
	expect(t, post(m, input("[1,2,1,2]", "UINT8", "[0,102,51,255]")), 200, means)
	expect(t, post(m, input("[1,1,2,2]", "INT64", "[0,51,102,255]")), 200, means)
	expect(t, post(m, input("[1,2,2,1]", "UINT16", "[1,26213,13107,65535]")), 200, means)
	expect(t, post(m, input("[2,2,1,2]", "UINT8", "[0,0,255,255,0,102,51,255]")), 200, `"data":[0,1,0.2,0.6]`)

	expect(t, post(m, input("[1,2,1,2]", "INT64", "[0,300,0,0]")), 400, "pixels of 0 to 255")
	expect(t, post(m, input("[1,2,1,2]", "FP32", "[0,1,0,1]")), 400, "whole-number pixels to resize")
	expect(t, post(m, input("[2,2,2]", "UINT8", "[0,1,0,1,0,1,0,1]")), 400, "[N,2,H,W] or [N,H,W,2]")
	expect(t, post(m, input("[1,2,1,4097]", "UINT8", "[0]")), 400, "1 to 4096 a side")
	expect(t, post(m, input("[3,2,2048,2048]", "UINT8", "[0]")), 400, "1 to 2 a request")
	expect(t, post(m, input("[1,2,4096,4096]", "UINT8", "[0]")), 400, "the data has 1 values")
	s.Resize = false
	expect(t, post(echoing(s), input("[1,2,1,2]", "UINT8", "[0,102,51,255]")), 400, "does not fit the model")
}
