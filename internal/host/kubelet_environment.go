package host

import (
	"fmt"
	"os"
	"strings"
)

// KubeletEnvironment returns the variables of the running kubelet, or else those that its unit would give it.
// They may hold secrets.
func (m Machine) KubeletEnvironment(k Kubelet) map[string]string {
	environment := map[string]string{}
	if raw, err := os.ReadFile(m.Path(fmt.Sprintf("/proc/%d/environ", k.PID))); err == nil {
		for pair := range strings.SplitSeq(string(raw), "\x00") {
			key, value, _ := strings.Cut(pair, "=")
			environment[key] = value
		}
	} else if k.Unit != "" {
		_, variables := (&kubeletReader{Machine: m}).unit(k.Unit)
		for key, a := range variables {
			environment[key] = a.value
		}
	}
	return environment
}
