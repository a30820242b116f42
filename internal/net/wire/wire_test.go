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
	_ = Write(&out, f) // a Builder takes every write
	if out.Len() != f.Size() {
		panic("wrong size")
	}
	return out.String()
}

// These are the bytes of version 2. A change to them needs a new Version.
func TestTheEncodingIsFixed(t *testing.T) {
	if got := encode(Header{Model, 300, 3}, "abc"); got != "\x07\x94\x0b\xcd\x01\x2c\x03\x03abc" {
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
		if _, err := new(Decoder).Read(strings.NewReader(text), 4, unknown); !errors.Is(err, want) {
			t.Errorf("%q: error %v, want %v", text, err, want)
		}
	}
	r := strings.NewReader(encode(Header{Kind: Model}, "abcde") + good)
	if _, err := new(Decoder).Read(r, 4, unknown); !errors.Is(err, ErrOversized) {
		t.Errorf("an oversized frame gave %v", err)
	}
	if f, err := new(Decoder).Read(r, 4, unknown); err != nil || f.Header != (Header{Model, 1, 2}) || string(f.Payload) != "abcd" {
		t.Errorf("the frame after it: %v, %v", f, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(encode(Header{Model, 70_000, 3}, "payload")))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := new(Decoder).Read(bytes.NewReader(data), 100, unknown)
		if err != nil {
			return
		}
		again, err := new(Decoder).Read(strings.NewReader(encode(frame.Header, string(frame.Payload))), 100, unknown)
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
		f, err := new(Decoder).Read(r, size, func(Header, int) *Frame { return known.Hold() })
		if err != nil || !bytes.Equal(f.Payload, payload) || (f == known) != (changed < 0) || r.Len() != len("next") {
			t.Fatalf("byte %d changed: error %v, the known frame %t, %d bytes left", changed, err, f == known, r.Len())
		}
		if f.Release(); known.Shared() {
			t.Fatalf("byte %d changed: a hold is left", changed)
		}
	}
}

func TestAPayloadGoesOnFromWhereItWasCut(t *testing.T) {
	const size = 200_000
	h := Header{Model, 1, 2}
	payload := strings.Repeat("starling", size/8)
	whole := encode(h, payload)
	header := len(whole) - size
	for name, guessed := range map[string]string{"right": payload, "wrong": payload[:70_000] + "!" + payload[70_001:]} {
		known := New(h, size)
		known.Payload = append(known.Payload, guessed...)
		for _, guess := range []func(Header, int) *Frame{unknown, func(Header, int) *Frame { return known.Hold() }} {
			var d Decoder
			sent := 0
			for _, cut := range []int{1, header, header + 1, header + 65_536, header + 100_000, len(whole) - 1} {
				if _, err := d.Read(strings.NewReader(whole[sent:cut]), size, guess); err == nil {
					t.Fatalf("%s guess: %d bytes made a frame", name, cut)
				}
				if want := max(0, cut-header); d.Partial() != want {
					t.Fatalf("%s guess: it kept %d bytes, want %d", name, d.Partial(), want)
				}
				if d.Partial() > 0 {
					sent = cut
				}
			}
			f, err := d.Read(strings.NewReader(whole[sent:]), size, guess)
			if err != nil || f.Header != h || string(f.Payload) != payload || d.Partial() != 0 {
				t.Fatalf("%s guess: the frame did not come out whole: %v", name, err)
			}
			f.Release()
		}
		if known.Shared() {
			t.Errorf("%s guess: a hold is left", name)
		}
	}
}

func unknown(Header, int) *Frame { return nil }
