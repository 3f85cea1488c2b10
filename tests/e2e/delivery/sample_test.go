package delivery

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tools/pack"
)

func pluginFile() string { return filepath.Join(lab.Repository(), "plugins", "action", "nodejoin.py") }

// sampleDir lays out testdata/sample and the action plugin as the drop-in lays out the product.
var sampleDir = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "sample")
	if err != nil {
		return "", err
	}
	const script = `mkdir "$1/bin" "$1/library" "$1/action_plugins"; cp "$2" "$1/action_plugins/sample.py"
		cp -R "${2%/action/*}/plugin_utils" "$1"
		go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$1/library/sample" ./testdata/sample
		cp "$1/library/sample" "$1/bin/nodejoin-linux-$3"`
	build := exec.Command("sh", "-ec", script, "sh", dir, pluginFile(), runtime.GOARCH)
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return "", err
	}
	return dir, pack.WriteIndex(filepath.Join(dir, "bin"))
})

// withSample returns an Ansible that has the module `sample`, behind the action plugin or as a bare binary.
func (c controller) withSample(t *testing.T, plugin bool) *lab.Ansible {
	dir, err := sampleDir()
	require.NoError(t, err)
	c.Env = append(c.Env, "ANSIBLE_LIBRARY="+dir+"/library")
	if plugin {
		c.Env = append(c.Env, "ANSIBLE_ACTION_PLUGINS="+dir+"/action_plugins")
	}
	return c.Ansible
}

// playOf writes a play that runs tasks on every host.
func playOf(t *testing.T, tasks string) string {
	path := filepath.Join(t.TempDir(), "play.yml")
	require.NoError(t, os.WriteFile(path, []byte("- hosts: all\n  gather_facts: false\n  tasks:"+tasks), 0o644))
	return path
}

func localHost(t *testing.T, name string, vars map[string]any) lab.InventoryHost {
	return lab.InventoryHost{Host: lab.NewHost(t, lab.HostOptions{Hostname: name}), Groups: []string{"nodes"}, Vars: vars}
}
