// Command nodejoin is every module of the nodejoin.openshift collection in one binary.
package main

import (
	"cmp"
	"os"

	"nodejoin/internal/host"
	"nodejoin/internal/portprobe"
	"nodejoin/pkg/ansible"
)

// version is the one in galaxy.yml; a test holds them together.
const version = "1.0.0"

const defaultSettingsFile = "/etc/ansible/nodejoin.yml"

func settingsFile() string {
	return cmp.Or(os.Getenv("NODEJOIN_SETTINGS"), defaultSettingsFile)
}

// modules returns every module, in alphabetical order.
func modules(machine host.Machine) []ansible.Module {
	return []ansible.Module{
		clusterCheck, controlPlaneWait, csrApprove, daemonSetWait, hostCheck(machine), kubeletCheck(machine),
		nodeNameFacts(machine), ocCSRApprove, openshiftFacts(machine), portCheck(machine), serviceWait,
	}
}

func program() ansible.Program {
	return ansible.Program{
		Name:         "nodejoin",
		Version:      version,
		Modules:      modules(host.Local()),
		SettingsFile: settingsFile(),
	}
}

func main() {
	portprobe.RunIfListener()
	os.Exit(program().Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
