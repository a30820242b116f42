// Package plural words a number of things.
package plural

import "fmt"

// Count returns "1 run" or "3 runs". The noun must form its plural with an s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}
