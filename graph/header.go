package graph

import (
	"regexp"
	"slices"
	"strings"
)

// These match the usual names of an edge list's columns, as in "Target", "to_id" or "srcNode".
var (
	senderColumn   = regexp.MustCompile(`(?i)^(source|src|from|sender)([_.-]?(node|id))*$`)
	receiverColumn = regexp.MustCompile(`(?i)^(target|dst|dest|destination|to|receiver)([_.-]?(node|id))*$`)
)

// namesReceiverFirst reports whether an edge list has a header such as "target,source". Its columns would
// otherwise be read by position, and every edge of a directed graph would point the wrong way.
func namesReceiverFirst(text string) bool {
	for line := range strings.Lines(text) {
		fields := strings.FieldsFunc(strings.TrimLeft(line, "#%"), isSeparator) // a header may be a comment
		if len(fields) >= 2 && receiverColumn.MatchString(fields[0]) && senderColumn.MatchString(fields[1]) {
			return true
		}
	}
	return false
}

// reverse turns every edge around.
func reverse(edges [][2]int) {
	for i := range edges {
		slices.Reverse(edges[i][:])
	}
}
