package finding

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// maxValue bounds one value in a sentence, since most come from someone else's files or logs.
const maxValue = 420

// Text is a sentence, or a part of one, together with the values in it. The zero value is empty.
type Text struct{ parts []part }

// part is literal text if it has no name, and otherwise a value.
type part struct {
	literal      string
	name, format string
	value        any
}

// Say makes a Text. Each placeholder in the template names the next value: {name} prints it, {name:q} quotes it,
// and {name:cmd} prints an argv as a command for a shell. A value that is itself a Text brings its own values along.
func Say(template string, values ...any) Text {
	var t Text
	for {
		before, rest, opened := strings.Cut(template, "{")
		placeholder, after, closed := strings.Cut(rest, "}")
		if !opened || !closed || len(values) == 0 {
			t.parts = append(t.parts, part{literal: template})
			return t
		}
		t.parts = append(t.parts, part{literal: before})
		if inner, nested := values[0].(Text); nested {
			t.parts = append(t.parts, inner.parts...)
		} else {
			name, format, _ := strings.Cut(placeholder, ":")
			t.parts = append(t.parts, part{name: name, format: format, value: values[0]})
		}
		template, values = after, values[1:]
	}
}

// Join puts texts one after another, and leaves out the empty ones.
func Join(separator string, texts ...Text) Text {
	var joined Text
	for _, t := range texts {
		if t.String() == "" {
			continue
		}
		if len(joined.parts) > 0 {
			joined.parts = append(joined.parts, part{literal: separator})
		}
		joined.parts = append(joined.parts, t.parts...)
	}
	return joined
}

// String is the sentence, safe to print.
func (t Text) String() string {
	var b strings.Builder
	for _, p := range t.parts {
		b.WriteString(p.String())
	}
	return defuse(b.String())
}

func (p part) String() string {
	if p.name == "" {
		return p.literal
	}
	if argv, ok := p.value.([]string); ok && p.format == "cmd" {
		return "`" + Command(argv...) + "`"
	}
	if d, ok := p.value.(time.Duration); ok {
		return Span(d)
	}
	word := func(text string) string { return text }
	if p.format == "q" {
		word = strconv.Quote
	}
	switch v := argument(p.value).(type) {
	case string:
		return word(v)
	case []string:
		words := make([]string, len(v))
		for i, item := range v {
			words[i] = word(item)
		}
		return List(words)
	default:
		return fmt.Sprint(v)
	}
}

// data returns the template with nested texts written out, and the values by name.
// A second value under one name gets a number after it.
func (t Text) data() (string, Args) {
	var template strings.Builder
	args := Args{}
	for _, p := range t.parts {
		if p.name == "" {
			template.WriteString(p.literal)
			continue
		}
		name, value := p.name, argument(p.value)
		for n := 2; args[name] != nil && !reflect.DeepEqual(args[name], value); n++ {
			name = fmt.Sprintf("%s_%d", p.name, n)
		}
		args[name] = value
		template.WriteString("{" + strings.TrimSuffix(name+":"+p.format, ":") + "}")
	}
	return defuse(template.String()), args
}

// argument turns a value into one of JSON's: a string, a number, a boolean or a list of strings.
// A time is in RFC 3339 form, and a duration is in seconds.
func argument(value any) any {
	switch v := value.(type) {
	case nil:
		return ""
	case time.Time:
		return Stamp(v)
	case time.Duration:
		return v.Seconds()
	case error, fmt.Stringer:
		return defuse(cut(fmt.Sprint(v), maxValue))
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return int(v.Int())
	case v.CanUint():
		return int(v.Uint())
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = fmt.Sprint(argument(v.Index(i).Interface()))
		}
		return items
	}
	return defuse(cut(fmt.Sprint(value), maxValue))
}

// Stamp prints a time as every finding does.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Span prints a duration in the largest unit of which it has at least two.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch size := d.Abs(); {
	case size < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case size < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case size < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/day)
}
