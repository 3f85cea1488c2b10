package openshiftfacts

import (
	"fmt"
	"strconv"
	"strings"
)

const allModeBits = 0o7777

// parseMode returns how a mode changes the current one, or nil for no mode.
func parseMode(value any) (func(uint32) uint32, error) {
	if value == nil {
		return nil, nil
	}
	// YAML has already turned an unquoted 0640 into 416.
	base := 10
	if _, isText := value.(string); isText {
		base = 8
	}
	spelled := strings.TrimSpace(text(value))
	if n, err := strconv.ParseUint(strings.TrimPrefix(spelled, "0o"), base, 32); err == nil && n <= allModeBits {
		return func(uint32) uint32 { return uint32(n) }, nil
	}
	if _, ok := symbolicMode(spelled, 0); !ok {
		return nil, fmt.Errorf(`%.40q is not a mode such as "0640" or "u=rw,g=r,o="`, spelled)
	}
	return func(current uint32) uint32 {
		mode, _ := symbolicMode(spelled, current)
		return mode
	}, nil
}

// symbolicMode follows chmod, but with no umask.
func symbolicMode(clauses string, mode uint32) (uint32, bool) {
	for clause := range strings.SplitSeq(clauses, ",") {
		actions := strings.TrimLeft(clause, "ugoa")
		var who uint32
		for _, class := range strings.TrimSuffix(clause, actions) {
			who |= map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': allModeBits}[class]
		}
		if who == 0 {
			who = allModeBits
		}
		if actions == "" {
			return 0, false
		}
		for actions != "" {
			rest := strings.TrimLeft(actions[1:], "rwxXstugo")
			var bits uint32
			for _, letter := range strings.TrimSuffix(actions[1:], rest) {
				bits |= map[rune]uint32{
					'r': 0o444, 'w': 0o222, 'x': 0o111, 'X': min(mode&0o111, 1) * 0o111, 's': 0o6000, 't': 0o1000,
					'u': (mode >> 6 & 7) * 0o111, 'g': (mode >> 3 & 7) * 0o111, 'o': (mode & 7) * 0o111,
				}[letter]
			}
			if !strings.ContainsAny(actions[:1], "+-=") {
				return 0, false
			}
			mode, actions = operate(actions[0], mode, bits, who), rest
		}
	}
	return mode, true
}

// operate adds, takes away or sets bits, within mask.
func operate(operator byte, current, bits, mask uint32) uint32 {
	switch operator {
	case '+':
		return current | bits&mask
	case '-':
		return current &^ (bits & mask)
	}
	return current&^mask | bits&mask
}

// parseFlags reads chattr's letters. With no operator they are set exactly.
func parseFlags(spelled string) (func(uint32) uint32, error) {
	if spelled == "" {
		return nil, nil
	}
	const letters, settable = "sucSiadA", 0xff // the kernel's eight lowest flags, in order
	var bits uint32
	// The flag e, which lsattr shows, is the file system's own.
	for _, letter := range strings.ReplaceAll(strings.TrimLeft(spelled, "+-="), "e", "") {
		i := strings.IndexRune(letters, letter)
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of the flags %s", letter, letters)
		}
		bits |= 1 << i
	}
	return func(current uint32) uint32 { return operate(spelled[0], current, bits, settable) }, nil
}
