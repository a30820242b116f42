package inference

import (
	"bytes"
	"iter"
)

// The functions here walk over JSON without building it. Decoding an array of small values
// would take many times the memory of its text, before anyone could count them.

// tokens yields where each bracket, brace, string, number and word of a JSON text starts and ends.
// It checks nothing, and skips commas and colons.
func tokens(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start := 0; start < len(text); {
			if separates(text[start]) {
				start++
				continue
			}
			end := endOfToken(text, start)
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

func separates(b byte) bool { return b == ',' || b == ':' || b <= ' ' }
func opens(b byte) bool     { return b == '[' || b == '{' }
func closes(b byte) bool    { return b == ']' || b == '}' }

func endOfToken(text []byte, start int) int {
	end := start + 1
	switch first := text[start]; {
	case opens(first) || closes(first):
		return end
	case first == '"':
		for ; end < len(text) && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		return min(end+1, len(text))
	}
	for end < len(text) && !separates(text[end]) && !closes(text[end]) {
		end++
	}
	return end
}

// entries yields the text of each entry of a valid JSON array.
func entries(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		depth := 0
		first := 0 // of the current entry
		for start, end := range tokens(array) {
			if depth == 1 {
				first = start
			}
			if opens(array[start]) {
				depth++
				continue
			}
			if closes(array[start]) {
				depth--
			}
			if depth == 1 && !yield(array[first:end]) {
				return
			}
		}
	}
}

// nullForNaN makes JSON of a text with the word NaN in it, which is how Python writes a gap.
func nullForNaN(text []byte) []byte {
	count := bytes.Count(text, []byte("NaN"))
	if count == 0 {
		return text
	}
	mended := make([]byte, 0, len(text)+count)
	copied := 0
	for start, end := range tokens(text) {
		if string(text[start:end]) == "NaN" {
			mended = append(mended, text[copied:start]...)
			mended = append(mended, "null"...)
			copied = end
		}
	}
	return append(mended, text[copied:]...)
}
