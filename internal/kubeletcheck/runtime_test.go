package kubeletcheck

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/internal/cri/critest"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/host/hosttest"
)

type files = map[string]string

const (
	containerdSocket = "/run/containerd/containerd.sock"
	containerdConfig = "/etc/containerd/config.toml"
	crioSocket       = "/var/run/crio/crio.sock"
	cgroupV2         = "/sys/fs/cgroup/cgroup.controllers"
	onCgroupfs       = `{"containerd": {"defaultRuntimeName": "runc", "runtimes": {"runc": {}}}}`
)

// withKubelet is a host whose stopped kubelet has these flags and a kubeconfig.
func withKubelet(t *testing.T, flags string, more files) host.Machine {
	all := files{
		"/etc/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet --kubeconfig=/kubeconfig " + flags + "\n", "/kubeconfig": "",
	}
	maps.Copy(all, more)
	return hosttest.Host{Hostname: "w1", Files: all}.Machine(t)
}

// edit runs the steps of a remedy that edit a file, on the machine's copy, and returns the file's new text.
func edit(t *testing.T, m host.Machine, remedy []finding.Step, file string) string {
	t.Helper()
	for _, step := range remedy {
		argv := slices.Clone(step.Argv)
		switch {
		case len(argv) > 0 && argv[0] == "sed":
			argv[len(argv)-1] = m.Path(argv[len(argv)-1])
		case len(argv) > 2 && strings.Contains(argv[2], "/etc/crio"):
			argv[2] = strings.ReplaceAll(argv[2], "/etc/crio", m.Path("/etc/crio"))
		default:
			continue
		}
		out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
		require.NoError(t, err, string(out))
	}
	text, err := m.ReadText(file)
	require.NoError(t, err)
	return text
}

// These are the runtimes and kernels that the real machines do not have.
func TestRuntimes(t *testing.T) {
	const driverLine = "[plugins.cri.containerd.runtimes.runc.options]\nSystemdCgroup = false # ours\n"
	for name, c := range map[string]struct {
		flags   string
		files   files
		runtime critest.Runtime
		docker  string
		// want is the one finding, or "" for none. After its remedy, the file must hold the text.
		want, says, file, text string
		stopsJoin              bool
	}{
		"Docker's package of containerd (containerd#4581)": {
			files: files{containerdConfig: "#disabled_plugins = []\ndisabled_plugins = [\"zfs\", \"cri\"]\nname = \"cri\"\n"}, runtime: critest.Runtime{API: "none"},
			flags: "--container-runtime-endpoint=" + containerdSocket, want: "error runtime.cri_disabled", says: "config.toml:2.*systemctl restart kubelet",
			file: containerdConfig, text: "disabled_plugins = [\"zfs\", ]\nname = \"cri\"\n", stopsJoin: true,
		},
		"another plugin is off": {files: files{containerdConfig: `disabled_plugins = ["zfs"]`}, runtime: critest.Runtime{Name: "containerd"}},
		"cgroupfs under systemd on cgroup v2 (kubernetes#107892)": {
			flags: "--cgroup-driver=systemd", files: files{containerdConfig: driverLine, cgroupV2: ""}, runtime: critest.Runtime{Name: "containerd", Config: onCgroupfs},
			want: "error runtime.cgroup_driver", says: "SystemdCgroup in /etc/containerd/config.toml:2", file: containerdConfig, text: "SystemdCgroup = true # ours",
		},
		"the same on cgroup v1, where pods run": {
			flags: "--cgroup-driver=systemd", runtime: critest.Runtime{Name: "containerd", Config: onCgroupfs}, want: "warning runtime.cgroup_driver", says: "config dump",
		},
		"both on cgroupfs": {flags: "--cgroup-driver=cgroupfs", files: files{cgroupV2: ""}, runtime: critest.Runtime{Name: "containerd", Config: onCgroupfs}},
		"a runtime that tells the kubelet its driver": {
			flags: "--cgroup-driver=cgroupfs", files: files{cgroupV2: ""}, runtime: critest.Runtime{Name: "containerd", AnnouncesSystemd: true},
		},
		"CRI-O on its default": {flags: "--cgroup-driver=systemd --container-runtime-endpoint=" + crioSocket, runtime: critest.Runtime{Name: "cri-o"}},
		"CRI-O on cgroupfs": {
			flags: "--cgroup-driver=systemd --container-runtime-endpoint=" + crioSocket, runtime: critest.Runtime{Name: "cri-o"},
			files: files{"/etc/crio/crio.conf.d/10.conf": "[crio.runtime]\ncgroup_manager = \"cgroupfs\"\n"},
			want:  "error runtime.cgroup_driver", says: "cgroup_manager in /etc/crio/crio.conf.d/10.conf:2",
			file: "/etc/crio/crio.conf.d/99-cgroup-driver.conf", text: "[crio.runtime]\ncgroup_manager = \"systemd\"\n",
		},
		"Docker on its default (kubeadm#344)": {
			flags: "--cgroup-driver=systemd --network-plugin=cni", docker: "cgroupfs", stopsJoin: true,
			want: "error runtime.cgroup_driver", says: "systemd, but docker uses cgroupfs.*native.cgroupdriver=systemd.*daemon.json",
		},
		"Docker from Red Hat's package": {
			flags: "--cgroup-driver=cgroupfs --network-plugin=cni", docker: "systemd", stopsJoin: true,
			files: files{"/usr/lib/systemd/system/docker.service": "[Service]\nExecStart=/d \\\n --exec-opt native.cgroupdriver=systemd \\\n $OPTIONS\n"},
			want:  "error runtime.cgroup_driver", says: "daemon-reload.*restart docker", file: "/usr/lib/systemd/system/docker.service", text: "native.cgroupdriver=cgroupfs \\",
		},
		"Docker that agrees": {flags: "--cgroup-driver=systemd --network-plugin=cni", docker: "systemd"},
		"Docker is stopped": {
			flags: "--network-plugin=cni", files: files{"/usr/lib/systemd/system/docker.service": ""},
			want: "error runtime.stopped", says: "systemctl restart docker", stopsJoin: true,
		},
		"containerd cannot parse its file": {
			files: files{containerdConfig: "version = 2\n[plugins\n"}, want: "error runtime.config_invalid", says: "config.toml:2", stopsJoin: true,
		},
		"containerd 1.4 under a current kubelet": {
			files:   files{"/var/log/kubelet.log": klog("F", 7, "validate CRI v1 runtime API: unknown service runtime.v1.RuntimeService")},
			runtime: critest.Runtime{Name: "containerd", API: "runtime.v1alpha2"}, want: "error runtime.too_old", says: "1.6 or later", stopsJoin: true,
		},
		"containerd 1.4 under a kubelet of its time": {runtime: critest.Runtime{Name: "containerd", API: "runtime.v1alpha2"}},
		"a pause image that has not been pulled yet": {runtime: critest.Runtime{Name: "containerd", Config: `{"sandboxImage": "r.test/pause:3"}`}},
	} {
		t.Run(name, func(t *testing.T) {
			m := withKubelet(t, c.flags, c.files)
			switch {
			case c.docker != "":
				critest.ServeDocker(t, m, c.docker)
			case c.runtime.Name == "cri-o":
				c.runtime.Serve(t, m, crioSocket)
			case c.runtime.Name+c.runtime.API != "":
				c.runtime.Serve(t, m, containerdSocket)
			}

			found := gather(t, m).runtime()

			if c.want == "" {
				assert.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			assert.Equal(t, c.want, string(found[0].Severity)+" "+found[0].ID)
			assert.Regexp(t, c.says, found[0].Sentence())
			assert.Equal(t, c.stopsJoin, StopsJoin(found[0]))
			if c.file != "" {
				assert.Contains(t, edit(t, m, found[0].Remedy, c.file), c.text)
			}
		})
	}
}

func TestTheRuntimeIsNotJudgedBeforeAKubeletIsInstalled(t *testing.T) {
	m := withKubelet(t, "", files{containerdConfig: `disabled_plugins = ["cri"]`, "/lib/systemd/system/containerd.service": ""})
	critest.Runtime{API: "none"}.Serve(t, m, containerdSocket)
	judge := func() []finding.Finding {
		k := gather(t, m).Kubelet
		return JudgeRuntime(k, GatherRuntime(t.Context(), m, k))
	}
	found := judge()
	require.Equal(t, []string{"runtime.cri_disabled"}, ids(found))
	assert.NotContains(t, found[0].Fix, "restart kubelet")
	assert.False(t, found[0].Definite, "an installer may still set the runtime up")

	require.NoError(t, os.Remove(m.Path("/etc/systemd/system/kubelet.service")))
	assert.Empty(t, judge())
}

func TestAnEditChangesOnlyItsOwnSetting(t *testing.T) {
	const file = "/etc/default/kubelet"
	for line, want := range map[string]string{
		`A="--x=1 --x-y=1"`: `A=" --x-y=1"`, `A=--x 1 --v=2`: `A= --v=2`, `A="--x --v=2"`: `A=" --v=2"`, `A=--v=2 --x`: `A=--v=2 `, `A=--x $B`: `A= $B`,
	} {
		m := withKubelet(t, "", files{file: "B=--x=1\n" + line + "\n"})
		assert.Equal(t, "B=--x=1\n"+want+"\n", edit(t, m, steps{dropFlag(host.Setting{Key: "--x", File: file, Line: 2})}, file))
	}
	m := withKubelet(t, "", files{file: `A="--name=1.2 --ip 1.2"`})
	assert.Equal(t, `A="--name=1.2 --ip a&#\1"`, edit(t, m, steps{change(host.Setting{Key: "--ip", Value: "1.2", File: file, Line: 1}, `a&#\1`)}, file))
}

func TestSwapIsTurnedOffForGood(t *testing.T) {
	const fstab = "/dev/a / ext4 defaults 0 1\n# /dev/b none swap sw 0 0\n"
	m := withKubelet(t, "", files{"/var/log/kubelet.log": klog("F", 7, "Running with swap on is not supported"), "/etc/fstab": fstab + "UUID=1\tnone\tswap\tsw 0 0\n"})
	stopped, _ := gather(t, m).Stopped()
	assert.Equal(t, []string{"swapoff", "-a"}, stopped.Remedy[0].Argv)
	assert.Equal(t, fstab+"#UUID=1\tnone\tswap\tsw 0 0\n", edit(t, m, stopped.Remedy, "/etc/fstab"))
}

func TestNoRuntimeIsBlamedOnlyWhereSystemdWouldKnowOfOne(t *testing.T) {
	m := withKubelet(t, "", nil)
	k := gather(t, m).Kubelet
	runtime := GatherRuntime(t.Context(), m, k)
	assert.Empty(t, JudgeRuntime(k, runtime))
	k.Service.State = "inactive"
	assert.Equal(t, []string{"runtime.missing"}, ids(JudgeRuntime(k, runtime)))
}
