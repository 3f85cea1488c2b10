package coerce

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"nodejoin/internal/textfile"
)

// reprParser reads what Python 2 and 3 print for lists, tuples, dictionaries and their scalars.
type reprParser struct {
	rest string
	size int
}

var reprNumber = regexp.MustCompile(`^(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)L?`)

func parseRepr(text string) (any, error) {
	p := &reprParser{rest: text, size: len(text)}
	value, err := p.value(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = p.wanted("the end")
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (p *reprParser) wanted(what string) error {
	return fmt.Errorf("wanted %s at character %d", what, p.size-len(p.rest)+1)
}

func (p *reprParser) take(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	return ok
}

func (p *reprParser) value(depth int) (any, error) {
	switch {
	case depth > textfile.MaxDepth:
		return nil, fmt.Errorf("it nests deeper than the limit of %d levels", textfile.MaxDepth)
	case p.take("["):
		return p.list("]", depth)
	case p.take("("):
		return p.list(")", depth)
	case p.take("{"):
		return p.dict(depth)
	case p.take("True"):
		return true, nil
	case p.take("False"):
		return false, nil
	case p.take("None"):
		return nil, nil
	}
	if match := reprNumber.FindStringSubmatch(p.rest); match != nil {
		p.rest = p.rest[len(match[0]):]
		return json.Number(match[1]), nil
	}
	return p.text()
}

func (p *reprParser) list(closer string, depth int) (any, error) {
	list := []any{}
	err := p.items(closer, func() error {
		item, err := p.value(depth + 1)
		list = append(list, item)
		return err
	})
	return list, err
}

func (p *reprParser) dict(depth int) (any, error) {
	dict := map[string]any{}
	err := p.items("}", func() error {
		key, err := p.text()
		if err != nil {
			return err
		}
		if !p.take(":") {
			return p.wanted("a colon")
		}
		dict[key], err = p.value(depth + 1)
		return err
	})
	return dict, err
}

func (p *reprParser) items(closer string, item func() error) error {
	for !p.take(closer) {
		if err := item(); err != nil {
			return err
		}
		if !p.take(",") && !strings.HasPrefix(p.rest, closer) {
			return p.wanted("a comma or " + closer)
		}
	}
	return nil
}

func (p *reprParser) text() (string, error) {
	p.take("u")
	if p.rest == "" || p.rest[0] != '\'' && p.rest[0] != '"' {
		return "", p.wanted("quoted text")
	}
	quote := p.rest[0]
	p.rest = p.rest[1:]
	var b strings.Builder
	for p.rest != "" && p.rest[0] != quote {
		r, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			return "", p.wanted("a valid escape")
		}
		b.WriteRune(r)
		p.rest = rest
	}
	if p.rest == "" {
		return "", p.wanted("a closing quote")
	}
	p.rest = p.rest[1:]
	return b.String(), nil
}
