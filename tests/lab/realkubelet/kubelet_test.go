package realkubelet

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestKubeletsJoinAndRunStaticPods(t *testing.T) {
	for _, version := range lab.Versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cluster, host := lab.SharedCluster(t, version), lab.NewHost(t, lab.HostOptions{Hostname: "Node1.Example.COM"})
			for name, image := range map[string]string{"good": Healthy, "bad": Crashing, "slow": Failing(1), "absent": Missing} {
				host.WriteFile(t, ManifestsDir+"/"+name+".yaml", StaticPod(name, image))
			}
			kubelet := Start(t, cluster, host, Options{Output: map[string]string{"bad": "disk full"}, FastRestarts: true})

			stuckHost := lab.NewHost(t, lab.HostOptions{})
			stuckHost.WriteFile(t, ManifestsDir+"/good.yaml", StaticPod("good", Healthy))
			stuck := Start(t, cluster, stuckHost, Options{
				HostnameOverride: "Stuck", HasClientCertificate: true, Serving: lab.CASigned, SandboxImageMissing: true,
			})

			kubelet.Join(t)
			require.Equal(t, "node1.example.com", kubelet.RegisteredName(t))
			for pod, want := range map[string]string{
				"good":   `^ready true, 0 restarts`,
				"slow":   `^ready true, 1 restarts`,
				"bad":    `^ready false, [1-9]\d* restarts`,
				"absent": `ErrImagePull|ImagePullBackOff`,
			} {
				kubelet.Await(t, "pod "+pod, func() error { return containerIs(t, cluster, pod+"-node1.example.com", want) })
			}
			require.Contains(t, host.Shell(t, "cat /var/log/containers/bad-*.log || true"), " stderr F disk full\n")

			stuck.Join(t)
			require.Equal(t, "stuck", stuck.RegisteredName(t))
			stuck.Await(t, "the sandbox to fail", func() error {
				if !strings.Contains(stuck.Log(), "failed to get sandbox image") {
					return fmt.Errorf("%s does not say so", LogFile)
				}
				return nil
			})

			require.Equal(t, "1\n", host.Shell(t, "cat /proc/[0-9]*/comm | grep -c kubelet"))
			require.Empty(t, host.Shell(t, "find /sys/fs/cgroup /proc/sys/vm/swappiness -maxdepth 2 -writable ! -type l"))
		})
	}
}

func containerIs(t *testing.T, cluster *lab.Cluster, pod, pattern string) error {
	object, err := cluster.Client(t, lab.Admin).Do(http.MethodGet, "/api/v1/namespaces/kube-system/pods/"+pod, nil)
	if err != nil {
		return err
	}
	var state string
	for _, c := range object.Objects("status", "containerStatuses") {
		state = fmt.Sprintf("ready %v, %d restarts, %s", c.Bool("ready"), c.Int("restartCount"), c.Text("state", "waiting", "reason"))
	}
	if !regexp.MustCompile(pattern).MatchString(state) {
		return fmt.Errorf("its state is %q", state)
	}
	return nil
}
