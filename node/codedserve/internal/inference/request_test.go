package inference

import (
	"runtime"
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets"
)

// wasteful returns bodies of about a size that would take the most memory to decode, each in its own way.
func wasteful(size int) map[string]string {
	repeat := func(text string) string { return strings.Repeat(text, size/len(text)) }
	return map[string]string{
		"inputs":         `{"inputs":[` + repeat("{},") + `{}]}`,
		"repeated input": `{` + repeat(`"inputs":[{}],`) + `"id":""}`,
		"shape":          input("["+repeat("1,")+"4]", "FP32", "[]"),
		"id":             `{"id":"` + repeat("<") + `"}`,
		"datatype":       input("[4]", repeat("a\xff"), "[]"),
		"key":            `{"\n` + repeat("a\xff") + `":0}`,
		"ignored":        `{"parameters":[` + repeat("{},") + `{}]}`,
		"number":         input("[1,1024]", "FP32", "["+repeat("9")+"]"),
		"outputs":        `{"outputs":[` + repeat("{},") + `{}],"inputs":[{"datatype":"FP32"}]}`,
		"gaps":           input("[1024,1024]", "FP32", "["+repeat("NaN,")+"0]"),
		"values":         input("[1024,1024]", "FP32", "["+repeat("0,")+"0]"),
	}
}

var wide = Model{Schema: datasets.Schema{Shape: [3]int{1024, 1, 1}}}

func decode(m Model, body []byte) error {
	r, err := m.parseRequest(body, "")
	if err != nil {
		return err
	}
	b, err := m.batchOf(r.inputs)
	if err != nil {
		return err
	}
	_, _, err = b.decode()
	return err
}

// The total allocated depends on neither the clock nor the collector.
func TestDecodingTakesMemoryInProportionToTheBody(t *testing.T) {
	const size = 512 << 10
	for name, text := range wasteful(size) {
		body := []byte(text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := decode(wide, body)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > 10*size {
			t.Errorf("%s: %.1f times the body, and the error %.100v", name, float64(taken)/size, err)
		}
	}
}

func BenchmarkWastefulBodies(b *testing.B) {
	for name, text := range wasteful(15_000_000) {
		b.Run(name, func(b *testing.B) {
			body := []byte(text)
			b.ReportAllocs()
			for b.Loop() {
				_ = decode(wide, body)
			}
		})
	}
}
