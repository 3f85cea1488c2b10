// Package spelling finds what a mistyped word was meant to be.
package spelling

import (
	"fmt"
	"strings"
)

// Hint returns ` Did you mean "x"?` for the candidate nearest to word, or "" if none is near.
func Hint(word string, candidates []string) string {
	const longestWord = 100
	if len(word) > longestWord {
		return ""
	}
	word = strings.ToLower(strings.TrimSpace(word))
	best, bestDistance := "", len(word)/3+2
	for _, candidate := range candidates {
		d := distance(word, candidate)
		if len(word) > 3 && strings.Contains(candidate, word) {
			d = min(d, 2)
		}
		if d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
