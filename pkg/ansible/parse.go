package ansible

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"nodejoin/internal/coerce"
	"nodejoin/internal/spelling"
	"nodejoin/internal/textfile"
)

const maxSettingsBytes = 1 << 20

// settings is one module's section of the settings file.
type settings struct {
	path   string
	values map[string]any
}

// parse fills the declared variables.
func (s *Spec) parse(args map[string]any, file settings) error {
	if err := unknownKey(args, append(s.names(func(*Option) bool { return true }), s.ignored...), "option"); err != nil {
		return err
	}
	if err := unknownKey(file.values, s.names(func(o *Option) bool { return o.setting }), "setting"); err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	for _, o := range s.options {
		value, origin, err := o.find(args, file)
		if err != nil {
			return err
		}
		if o.given = value != nil; !o.given {
			if o.required {
				return fmt.Errorf("missing required option %s", o.name)
			}
			if value = o.fallback; value == nil {
				continue
			}
		}
		if err := o.set(value); err != nil {
			if o.secret {
				err = fmt.Errorf("it is not a valid %s", o.kind)
			}
			return fmt.Errorf("option %s%s: %w", o.name, origin, err)
		}
	}
	return nil
}

// find returns the option's value, or nil, and where it came from if that is not the task.
func (o *Option) find(args map[string]any, file settings) (value any, origin string, err error) {
	if value, err = o.pick(args); value != nil || err != nil {
		return value, "", err
	}
	if value, err = o.pick(file.values); value != nil || err != nil {
		return value, " (from " + file.path + ")", err
	}
	for _, name := range o.env {
		if text := os.Getenv(name); !coerce.Unset(text) {
			return text, " (from $" + name + ")", nil
		}
	}
	return nil, "", nil
}

func (o *Option) pick(args map[string]any) (any, error) {
	var value any
	var found string
	for _, name := range append([]string{o.name}, o.aliases...) {
		if coerce.Unset(args[name]) {
			continue
		}
		if found != "" {
			return nil, fmt.Errorf("%s and %s are the same option; give only one", found, name)
		}
		value, found = args[name], name
	}
	return value, nil
}

func (s *Spec) names(keep func(*Option) bool) []string {
	var names []string
	for _, o := range s.options {
		if keep(o) {
			names = append(append(names, o.name), o.aliases...)
		}
	}
	return names
}

func unknownKey(args map[string]any, known []string, noun string) error {
	for _, key := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(known, key) {
			return fmt.Errorf("unknown %s %s.%s Known: %s",
				noun, coerce.Describe(key), spelling.Hint(key, known), strings.Join(known, ", "))
		}
	}
	return nil
}

// readSettings returns the section for module. A module with no setting never opens the file.
func (p Program) readSettings(module string, spec *Spec) (settings, error) {
	file := settings{path: p.SettingsFile}
	if file.path == "" || !slices.ContainsFunc(spec.options, func(o *Option) bool { return o.setting }) {
		return file, nil
	}
	data, err := textfile.Read(file.path, maxSettingsBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err != nil {
		return file, err
	}
	if file.values, err = p.section(data, module); err != nil {
		return file, fmt.Errorf("%s: %w", file.path, err)
	}
	return file, nil
}

func (p Program) section(data []byte, module string) (map[string]any, error) {
	doc, err := textfile.YAML(data)
	if err != nil || doc == nil {
		return nil, err
	}
	sections, ok := doc.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("it must map module names to their settings, but is %s", coerce.TypeOf(doc))
	}
	var configurable []string
	for _, m := range p.Modules {
		if slices.ContainsFunc(m.spec().options, func(o *Option) bool { return o.setting }) {
			configurable = append(configurable, m.Name)
		}
	}
	if err := unknownKey(sections, configurable, "section"); err != nil {
		return nil, err
	}
	values, ok := sections[module].(map[string]any)
	if !ok && sections[module] != nil {
		return nil, fmt.Errorf("%s must map settings to values, but is %s", module, coerce.TypeOf(sections[module]))
	}
	return values, nil
}

func (m Module) spec() *Spec {
	spec := &Spec{}
	m.Declare(spec)
	return spec
}
