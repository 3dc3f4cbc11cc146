// Package suggest finds what a mistyped word was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint is "; did you mean …?" for the known word nearest to typed, or empty if
// none is near.
func Hint(typed string, known []string) string {
	const longestWord = 200
	if len(typed) > longestWord {
		return ""
	}
	best, bestDistance := "", max(len(typed)/3, 2)+1
	for _, word := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(word)); distance < bestDistance {
			best, bestDistance = word, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
