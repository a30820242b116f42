package arff

import (
	"errors"
	"strings"
)

// token is a word, a quoted text or a brace.
type token struct {
	text   string
	quoted bool
}

// is reports whether a token is a mark of the format, and not a text that looks like it.
func (t token) is(mark string) bool { return !t.quoted && t.text == mark }

// appendTokens splits a line as Weka does: commas and blanks alike separate tokens, and % starts a comment.
func appendTokens(tokens []token, line string) ([]token, error) {
	for line != "" {
		switch c := line[0]; {
		case separates(c):
			line = line[1:]
		case c == '%':
			return tokens, nil
		case c == '{' || c == '}':
			tokens = append(tokens, token{text: line[:1]})
			line = line[1:]
		case c == '\'' || c == '"':
			text, rest, closed := cutQuoted(line[1:], c)
			if !closed {
				return nil, errors.New("a quotation mark is left open")
			}
			tokens = append(tokens, token{text: text, quoted: true})
			line = rest
		default:
			end := 1
			for end < len(line) && !endsWord(line[end]) {
				end++
			}
			tokens = append(tokens, token{text: line[:end]})
			line = line[end:]
		}
	}
	return tokens, nil
}

func separates(c byte) bool { return c == ',' || c <= ' ' }

func endsWord(c byte) bool { return separates(c) || c == '%' || c == '{' || c == '}' }

// cutQuoted returns the text up to the closing quote, without its backslash escapes, and what follows that quote.
func cutQuoted(line string, quote byte) (text, rest string, closed bool) {
	var b strings.Builder
	for i := 0; i < len(line); i++ {
		c := line[i]
		if c == quote {
			return b.String(), line[i+1:], true
		}
		if c == '\\' && i+1 < len(line) {
			i++
			c = line[i]
			if control := strings.IndexByte("nrt", c); control >= 0 {
				c = "\n\r\t"[control]
			}
		}
		b.WriteByte(c)
	}
	return "", "", false
}
