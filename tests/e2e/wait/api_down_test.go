package wait

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/realkubelet"
)

// downMaster returns a master whose connections to the API are refused.
func downMaster(t *testing.T, cluster *lab.Cluster, pods map[string]string) *lab.Host {
	t.Helper()
	master := newMaster(t, cluster, unique("master")+".example.com", controlPlane(pods))
	master.Filter(t, lab.Reject, lab.Outbound, 6443)
	return master
}

func TestWithTheAPIDownItsOwnCrashIsTheCause(t *testing.T) {
	t.Parallel()
	cluster, options := lab.SharedCluster(t, "1.34"), certified
	master := downMaster(t, cluster, map[string]string{"master-api": realkubelet.Crashing, "master-controllers": realkubelet.Crashing})
	options.Output = map[string]string{
		"master-api":         "F0102 15:04:05.000000 1 start_api.go:68] unable to load server certificate: tls: private key does not match public key",
		"master-controllers": "F0102 15:04:05.000000 1 start.go:1] dial tcp 192.0.2.10:8443: connect: connection refused",
	}
	kubelet := realkubelet.Start(t, cluster, master, options)
	kubelet.Await(t, "three restarts", func() error {
		return master.Command("sh", "-c", "ls /var/log/pods/*master-api*/*/[3-9].log").Run()
	})

	result := fails(t, master, controlPlaneWait, lab.Object{"timeout": forever}, "pod.crashing",
		`^The pod master-api-\S+ keeps exiting .* private key does not match public key. Issue its certificates again`)
	assert.Len(t, result.Objects("findings"), 1, "the controllers only suffer from it")
	assert.Contains(t, strings.Join(result.Texts("report"), "\n"), "refuses connections")
}

func TestWithTheAPIDownAnOldKubeletsLogsNameTheContainer(t *testing.T) {
	t.Parallel()
	cluster, options := lab.SharedCluster(t, "1.9"), certified
	master := downMaster(t, cluster, map[string]string{"master-etcd": realkubelet.Crashing})
	options.Output = map[string]string{"master-etcd": "etcdmain: member 8e9e05c52164694d has already been bootstrapped"}
	awaitLog(t, realkubelet.Start(t, cluster, master, options), "CrashLoopBackOff")

	fails(t, master, controlPlaneWait, lab.Object{"timeout": 0}, "pod.crashing", `master-etcd.* keeps exiting.* already been bootstrapped.* /var/log/pods/`)
}

// cri-o#3571
func TestWithTheAPIDownAMissingPauseImageIsTheCause(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster, options := lab.SharedCluster(t, version), certified
		master := downMaster(t, cluster, nil)
		options.SandboxImageMissing = true
		awaitLog(t, realkubelet.Start(t, cluster, master, options), "CreatePodSandboxError")

		result := fails(t, master, controlPlaneWait, lab.Object{"timeout": forever}, "pod.image_missing", `pause image cannot be had .*lab/pause:3.10: not found`)
		assert.Len(t, result.Objects("findings"), 1)
	})
}

func TestWithTheAPIDownADeadKubeletsLastLineIsTheCause(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster, options := lab.SharedCluster(t, version), certified
		master := downMaster(t, cluster, nil)
		options.Flags = []string{"--cloud-provider=nonsense"}
		awaitExit(t, realkubelet.Start(t, cluster, master, options))

		fails(t, master, controlPlaneWait, lab.Object{"timeout": forever}, "kubelet.not_running", `It exited with: failed to run Kubelet: .*"nonsense"`)
	})
}

func TestAnAPIThatIsDownIsToldFromOneThatIsFilteredOrUntrusted(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	master := newMaster(t, cluster, unique("master")+".example.com", controlPlane(nil))
	realkubelet.Start(t, cluster, master, certified)
	passes(t, master, controlPlaneWait, lab.Object{"timeout": forever})
	once := lab.Object{"timeout": 0}

	for _, filter := range []struct {
		action      lab.Action
		id, pattern string
	}{
		{lab.Reject, "api.refused", "refuses connections.* /var/log/pods/"},
		{lab.Prohibit, "api.filtered", "unreachable.* Open TCP port 6443"},
		{lab.Drop, "api.filtered", "timed out.* Open TCP port 6443"},
	} {
		remove := master.Filter(t, filter.action, lab.Outbound, 6443)
		fails(t, master, controlPlaneWait, once, filter.id, filter.pattern)
		remove()
	}

	served := func(ca *lab.Authority, certificate lab.Certificate, timeout int) lab.Object {
		server := serveTLS(t, 8443, func(address string) lab.KeyPair {
			if certificate.SANs == nil {
				certificate.SANs = []string{address}
			}
			return ca.Issue(t, certificate)
		}, http.NotFoundHandler())
		return lab.Object{"host": fmt.Sprintf("https://%s:8443", server.Address), "timeout": timeout}
	}
	fails(t, master, controlPlaneWait, served(cluster.CA, lab.Certificate{SANs: []string{"old.example.com"}}, 0), "api.untrusted", `but for \[old.example.com\]`)
	// rke#1123
	fails(t, master, controlPlaneWait, served(cluster.CA, lab.Certificate{NotBefore: time.Now().Add(20 * time.Minute)}, 0),
		"api.untrusted", "not valid until .* this host's clock says")
	fails(t, master, controlPlaneWait, served(lab.NewAuthority(t, "openshift-signer@1500000000"), lab.Certificate{}, forever),
		"api.untrusted", "issued by .*openshift-signer@1500000000.* earlier install")
}

func TestTheLocalAPIIsToldFromTheLoadBalancer(t *testing.T) {
	t.Parallel()
	master := lab.NewHost(t, lab.HostOptions{Hostname: "master1.example.com"})
	cluster := lab.NewCluster(t, lab.ClusterOptions{Host: master})
	master.WriteFile(t, adminKubeconfig, cluster.KubeconfigText(t, lab.Admin))
	master.WriteFile(t, manifestOf("kube-apiserver"), realkubelet.StaticPod("kube-apiserver", realkubelet.Healthy)+"    command: [kube-apiserver, --secure-port=6443]\n")
	realkubelet.Start(t, cluster, master, certified)
	passes(t, master, controlPlaneWait, lab.Object{"timeout": forever})
	balancer := serveTLS(t, 443, func(address string) lab.KeyPair {
		return lab.NewAuthority(t, "Example Corp CA").Issue(t, lab.Certificate{SANs: []string{address}})
	}, http.NotFoundHandler())
	through := lab.Object{"host": "https://" + balancer.Address.String(), "timeout": 0}

	// origin#17847
	result := fails(t, master, controlPlaneWait, through, "api.untrusted", `Example Corp CA.* pass TLS through`)
	assert.Regexp(t, `own API, at \S+:6443, is healthy`, result.Texts("report"))
	// kubeadm#2996
	balancer.Filter(t, lab.Drop, lab.Inbound, 443)
	fails(t, master, controlPlaneWait, through, "api.load_balancer", `own API is healthy at \S+:6443, but the way through the load balancer at \S+ fails.*hairpin`)
}

// openshift-ansible#2180
func TestAnotherProgramOnTheAPIsPortIsNamed(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.34")
	master := downMaster(t, cluster, nil)
	master.AppendFile(t, manifestOf("master-api"), "    livenessProbe: {httpGet: {port: 8443}, initialDelaySeconds: 600}\n")
	realkubelet.Start(t, cluster, master, certified)
	socket, err := master.Listen(t, ":8443").(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	haproxy := exec.Command("sleep", "600")
	haproxy.Args[0], haproxy.ExtraFiles = "haproxy", []*os.File{socket}
	master.Start(t, haproxy)

	fails(t, master, controlPlaneWait, lab.Object{"timeout": 0}, "api.port_taken", `haproxy \(PID \d+\) holds \S+:8443`)
}
