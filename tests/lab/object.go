package lab

import (
	"encoding/json"
	"fmt"
)

// An Object is a JSON object: a Kubernetes resource, or a module's arguments or result.
// Its getters follow a path of keys, and return the zero value where there is nothing of that type.
type Object map[string]any

// Get returns the value at path.
func (o Object) Get(path ...string) any {
	var value any = o
	for _, key := range path {
		value = asObject(value)[key]
	}
	return value
}

// Text returns the string at path.
func (o Object) Text(path ...string) string {
	text, _ := o.Get(path...).(string)
	return text
}

// Bool returns the boolean at path.
func (o Object) Bool(path ...string) bool {
	truth, _ := o.Get(path...).(bool)
	return truth
}

// Int returns the number at path.
func (o Object) Int(path ...string) int {
	number, _ := o.Get(path...).(float64)
	return int(number)
}

// Object returns the object at path.
func (o Object) Object(path ...string) Object { return asObject(o.Get(path...)) }

// Objects returns the list of objects at path.
func (o Object) Objects(path ...string) []Object {
	items, _ := o.Get(path...).([]any)
	var objects []Object
	for _, item := range items {
		objects = append(objects, asObject(item))
	}
	return objects
}

// Texts returns the list of strings at path.
func (o Object) Texts(path ...string) []string {
	items, _ := o.Get(path...).([]any)
	var texts []string
	for _, item := range items {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

// Decode fills a struct from the object.
func (o Object) Decode(t T, into any) {
	t.Helper()
	must(t, json.Unmarshal([]byte(o.String()), into), "decoding an object")
}

// String returns the object as indented JSON.
func (o Object) String() string {
	text, err := json.MarshalIndent(o, "", "  ")
	if err != nil {
		return fmt.Sprintf("not JSON: %v", err)
	}
	return string(text)
}

func asObject(value any) Object {
	if object, ok := value.(Object); ok {
		return object
	}
	object, _ := value.(map[string]any)
	return object
}
