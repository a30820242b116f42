package rawfloat

import (
	"slices"
	"testing"
)

func TestRoundTripAtEveryAlignment(t *testing.T) {
	x := []float32{1, -2.5}
	if got := Bytes(x); string(got) != "\x00\x00\x80\x3f\x00\x00\x20\xc0" {
		t.Fatalf("encoded as %x", got)
	}
	for shift := range 4 {
		if got := Floats(append(make([]byte, shift, 16), Bytes(x)...)[shift:]); !slices.Equal(got, x) {
			t.Errorf("at offset %d: %v", shift, got)
		}
	}
}
