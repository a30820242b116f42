package wire

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func encode(h Header, payload string) string {
	var out strings.Builder
	f := New(h, 0)
	f.Payload = append(f.Payload, payload...)
	if _ = Write(&out, f); out.Len() != f.Size() {
		panic("wrong size")
	}
	return out.String()
}

func TestTheEncodingIsFixed(t *testing.T) {
	if got := encode(Header{Model, 300, 3}, "abc"); got != "\x07\x94\x07\xcd\x01\x2c\x03\x03abc" {
		t.Errorf("encoded as %q", got)
	}
}

func TestBadFrames(t *testing.T) {
	good := encode(Header{Model, 1, 2}, "abcd")
	for text, want := range map[string]error{
		good[:len(good)-1]:                         io.ErrUnexpectedEOF,
		"\xff":                                     ErrGarbled,
		"\x05\xdd\xff\xff\xff\xff":                 ErrGarbled,
		"\x05\x94\x7f\x00\x00\x00":                 ErrGarbled,
		"\x05\x94\x06\xff\x00\x00":                 ErrGarbled,
		"\x09\x94\x06\x00\x00\xce\x7f\xff\xff\xff": ErrGarbled,
	} {
		if _, err := Read(strings.NewReader(text), 4, unknown); !errors.Is(err, want) {
			t.Errorf("%q: error %v, want %v", text, err, want)
		}
	}
	r := strings.NewReader(encode(Header{Kind: Model}, "abcde") + good)
	if _, err := Read(r, 4, unknown); !errors.Is(err, ErrOversized) {
		t.Errorf("an oversized frame gave %v", err)
	}
	if f, err := Read(r, 4, unknown); err != nil || f.Header != (Header{Model, 1, 2}) || string(f.Payload) != "abcd" {
		t.Errorf("the frame after it: %v, %v", f, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(encode(Header{Model, 70_000, 3}, "payload")))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := Read(bytes.NewReader(data), 100, unknown)
		if err != nil {
			return
		}
		again, err := Read(strings.NewReader(encode(frame.Header, string(frame.Payload))), 100, unknown)
		if err != nil || again.Header != frame.Header || !bytes.Equal(again.Payload, frame.Payload) {
			t.Fatalf("%+v came back as %+v, %v", frame, again, err)
		}
	})
}

func TestAKnownFrameIsReturnedOnlyIfEveryByteAgrees(t *testing.T) {
	const size = 200_000
	h := Header{Model, 1, 2}
	known := New(h, size)
	known.Payload = append(known.Payload, strings.Repeat("starling", size/8)...)
	for _, changed := range []int{-1, 0, 65535, 65536, size - 1} {
		payload := bytes.Clone(known.Payload)
		if changed >= 0 {
			payload[changed]++
		}
		r := strings.NewReader(encode(h, string(payload)) + "next")
		f, err := Read(r, size, func(Header, int) *Frame { return known.Hold() })
		if err != nil || !bytes.Equal(f.Payload, payload) || (f == known) != (changed < 0) || r.Len() != len("next") {
			t.Fatalf("byte %d changed: error %v, the known frame %t, %d bytes left", changed, err, f == known, r.Len())
		}
		if f.Release(); known.Shared() {
			t.Fatalf("byte %d changed: a hold is left", changed)
		}
	}
}

func unknown(Header, int) *Frame { return nil }
