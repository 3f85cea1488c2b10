// Command nodejoin is every module of the nodejoin.openshift collection in one binary.
package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"nodejoin/internal/portprobe"
	"nodejoin/pkg/ansible"
)

// version is the one in galaxy.yml; a test holds them together.
const version = "1.0.0"

const settingsFile = "/etc/ansible/nodejoin.yml"

var modules []ansible.Module

// register adds a module to the binary. Each module's file calls it from a package-level variable.
func register(m ansible.Module) struct{} {
	modules = append(modules, m)
	return struct{}{}
}

func program() ansible.Program {
	return ansible.Program{
		Name:         "nodejoin",
		Version:      version,
		Modules:      slices.SortedFunc(slices.Values(modules), func(a, b ansible.Module) int { return strings.Compare(a.Name, b.Name) }),
		SettingsFile: cmp.Or(os.Getenv("NODEJOIN_SETTINGS"), settingsFile),
	}
}

func main() {
	portprobe.RunIfListener()
	os.Exit(program().Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
