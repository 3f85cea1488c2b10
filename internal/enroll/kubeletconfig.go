package enroll

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"nodejoin/internal/textfile"
)

const servingKey = "serverTLSBootstrap"

var servingLine = regexp.MustCompile(`(?m)^` + servingKey + `:.*$`)

func parseKubeletConfig(text string) (map[string]any, error) {
	value, err := textfile.YAML([]byte(text))
	config, _ := value.(map[string]any)
	if err != nil || config["kind"] != "KubeletConfiguration" {
		return nil, errors.New("it is no KubeletConfiguration that can be parsed")
	}
	return config, nil
}

// withServingOn returns a KubeletConfiguration with serverTLSBootstrap set. It changes one line where that is enough,
// so that comments and order stay.
func withServingOn(text string) (string, error) {
	wanted, err := parseKubeletConfig(text)
	if err != nil {
		return "", err
	}
	wanted[servingKey] = true
	for _, edited := range []string{
		servingLine.ReplaceAllString(text, servingKey+": true"),
		strings.TrimRight(text, "\n") + "\n" + servingKey + ": true\n",
	} {
		if got, err := parseKubeletConfig(edited); err == nil && reflect.DeepEqual(got, wanted) {
			return edited, nil
		}
	}
	whole, err := json.MarshalIndent(wanted, "", "  ")
	if err == nil && !json.Valid([]byte(text)) {
		whole, err = yaml.JSONToYAML(whole)
	}
	return strings.TrimRight(string(whole), "\n") + "\n", err
}
