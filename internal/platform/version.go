package platform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Version is a major, minor and patch number; those not given are 0.
type Version [3]int

// ParseVersion reads forms such as v3.11, 3.11.154-1.git.0 and 2.9.13rc1.
func ParseVersion(text string) (Version, error) {
	numbers := strings.TrimLeft(strings.TrimSpace(text), "vV-")
	if end := strings.IndexFunc(numbers, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }); end >= 0 {
		numbers = numbers[:end]
	}
	var v Version
	parts := strings.Split(strings.TrimSuffix(numbers, "."), ".")
	for i, part := range parts[:min(len(parts), len(v))] {
		var err error
		if v[i], err = strconv.Atoi(part); err != nil || len(parts) < 2 {
			return Version{}, fmt.Errorf("%.40q is not a version, such as 1.30 or v3.11.154", text)
		}
	}
	return v, nil
}

// Before reports whether v is the older.
func (v Version) Before(other Version) bool { return slices.Compare(v[:], other[:]) < 0 }
