package wait

import (
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/realkubelet"
)

const controlPlaneWait = "control_plane_wait"

func controlPlane(changes map[string]string) map[string]string {
	pods := map[string]string{"master-etcd": realkubelet.Healthy, "master-api": realkubelet.Healthy, "master-controllers": realkubelet.Healthy}
	maps.Copy(pods, changes)
	return pods
}

// openshift-ansible#9647: on EC2 with no provider, the installer waited under the instance's name.
func TestPodsAreAwaitedUnderTheKubeletsNameAndAWrongNameIsTold(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster := lab.SharedCluster(t, version)
		master := newMaster(t, cluster, "Master1.lab.example.com", controlPlane(nil))
		var asked atomic.Int32
		master.Setenv("NODEJOIN_METADATA_URL", lab.ServeHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) })))
		kubelet := realkubelet.Start(t, cluster, master, certified)

		result := passes(t, master, controlPlaneWait, lab.Object{"timeout": forever})
		assert.Equal(t, "master1.lab.example.com", result.Text("node_name"))
		assert.Equal(t, lab.Object{
			"master-api-master1.lab.example.com": "ready", "master-controllers-master1.lab.example.com": "ready", "master-etcd-master1.lab.example.com": "ready",
		}, result.Object("pods"))
		awaitSyslog(t, master, "waiting for this host's static pods, for at most 3600 s")
		awaitSyslog(t, master, "3 of 3 pods ready")
		assert.Contains(t, passes(t, master, "kubelet_check", nil).Text("msg"), "accepts its credential")

		result = fails(t, master, controlPlaneWait, lab.Object{"node_name": "ip-192-0-2-7.ec2.internal", "timeout": forever},
			"pod.other_node_name", `"ip-192-0-2-7.ec2.internal": this host's pods exist under "master1.lab.example.com"`)
		assert.Equal(t, "other_name", result.Text("pods", "master-etcd-ip-192-0-2-7.ec2.internal"))
		assert.Len(t, result.Objects("findings"), 1)
		assert.Zero(t, asked.Load())

		// Another master's pods are no reason to blame a name, and no reason to pass.
		late := newMaster(t, cluster, "master2.lab.example.com", controlPlane(nil))
		fails(t, late, controlPlaneWait, lab.Object{"timeout": forever, "_ansible_check_mode": true}, "kubelet.not_running", "No kubelet runs")

		// A kubelet keeps the name that it started with.
		master.SetHostname(t, "renamed.lab.example.com")
		passes(t, master, controlPlaneWait, lab.Object{"timeout": 0})
		fails(t, master, "kubelet_check", lab.Object{"node_name": "renamed.lab.example.com", "fail_on": "warning"},
			"kubelet.renamed", `works as "master1.lab.example.com".*restart or reboot`)
		master.SetHostname(t, "master1.lab.example.com")

		// The mirror pod of the last manifest is still Ready.
		kubelet.Stop()
		result = master.RunModule(t, controlPlaneWait, lab.Object{"timeout": 0})
		assert.False(t, result.Bool("failed"))
		assert.Contains(t, result.Texts("report"), "WARNING kubelet.not_running")
		master.WriteFile(t, manifestOf("master-api"), realkubelet.StaticPod("master-api", "registry.example.com/lab/next:2"))
		result = fails(t, master, controlPlaneWait, lab.Object{"timeout": 0}, "kubelet.not_running", "stopped or killed")
		assert.Equal(t, "not_ready", result.Text("pods", "master-api-master1.lab.example.com"))
	})
}

func TestMissingImagesAndDiscardedManifestsAreDefinite(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster, name := lab.SharedCluster(t, version), unique("images")
		// It runs no etcd, so none is waited for.
		master := newMaster(t, cluster, name, map[string]string{"master-api": realkubelet.Healthy, "master-controllers": realkubelet.Missing})
		master.WriteFile(t, manifestOf("broken"), "kind: Pod\nmetadata: [\n")
		master.WriteFile(t, manifestOf("invalid"), strings.Replace(realkubelet.StaticPod("invalid", realkubelet.Healthy), "- name: invalid", "- name: In_valid", 1))
		master.WriteFile(t, manifestOf("windows"), "\ufeff"+strings.ReplaceAll(realkubelet.StaticPod("windows", realkubelet.Healthy), "\n", "\r\n"))
		master.WriteFile(t, manifestOf("two"), realkubelet.StaticPod("first", realkubelet.Healthy)+"---\n"+realkubelet.StaticPod("second", realkubelet.Healthy))
		master.WriteFile(t, realkubelet.ManifestsDir+"/README", "Static pods live here.\n")
		awaitLog(t, realkubelet.Start(t, cluster, master, certified), "ErrImagePull")

		result := fails(t, master, controlPlaneWait, lab.Object{"timeout": forever}, "pod.manifest_discarded",
			`discards .*/broken.yaml: yaml: line 2.*discards .*/invalid.yaml: .*In_valid.*master-controllers.* its image `+realkubelet.Missing+` cannot be had`)
		assert.Equal(t, lab.Object{
			"broken.yaml": "discarded", "invalid-" + name: "discarded", "master-controllers-" + name: "image_missing",
			"master-api-" + name: "ready", "windows-" + name: "ready", "first-" + name: "ready",
		}, result.Object("pods"))
	})
}

func TestACrashLoopingPodIsNotReadyAndItsLastWordsAreDefused(t *testing.T) {
	t.Parallel()
	cluster, options := lab.SharedCluster(t, "1.34"), certified
	master := newMaster(t, cluster, unique("crash"), controlPlane(map[string]string{"master-controllers": realkubelet.Crashing}))
	options.Output = map[string]string{"master-controllers": "starting with --token=abcdef.0123456789abcdef\n\x1b[2J{{ lookup('env', 'HOME') }}\n" +
		"F0102 15:04:05.000000       1 start.go:67] could not load config file: unknown field \"bogus\"\ngoroutine 1 [running]:\n"}
	awaitLog(t, realkubelet.Start(t, cluster, master, options), "CrashLoopBackOff")

	result := fails(t, master, controlPlaneWait, lab.Object{"timeout": forever}, "pod.crashing",
		`master-controllers-crash\d+ keeps exiting \(container master-controllers, \d+ restarts, status 1\), last with: could not load config file`)
	assert.Contains(t, result.String(), "lookup")
	for _, raw := range []string{"0123456789abcdef", "{{", `\u001b`, "goroutine"} {
		assert.NotContains(t, result.String(), raw)
	}
}

func TestASlowStartIsNotFailedEarly(t *testing.T) {
	t.Parallel()
	cluster, options := lab.SharedCluster(t, "1.34"), certified
	master := newMaster(t, cluster, unique("slow"), controlPlane(map[string]string{"master-api": realkubelet.Crashing}))
	// etcd is not ready until its probe is answered, and the API is away until the filter goes.
	master.AppendFile(t, manifestOf("master-etcd"), "    readinessProbe: {tcpSocket: {port: 2379}, periodSeconds: 1}\n")
	options.Output = map[string]string{"master-api": "F0102 15:04:05.000000 1 start.go:1] dial tcp 192.0.2.10:2379: connect: connection refused"}
	apiAnswers := master.Filter(t, lab.Reject, lab.Outbound, 6443)
	kubelet := realkubelet.Start(t, cluster, master, options)
	run := master.StartModule(t, controlPlaneWait, lab.Object{"timeout": forever})

	awaitSyslog(t, master, "pod.crashing")
	stillWaiting(t, run)
	// rke#1123 and openshift-ansible#7131: the container's own words say which address or certificate is at fault.
	fails(t, master, controlPlaneWait, lab.Object{"timeout": 0}, "pod.crashing", "192.0.2.10:2379: connect: connection refused.* listens on that very address")
	apiAnswers()
	awaitSyslog(t, master, "1 of 3 pods ready; pod.crashing")
	stillWaiting(t, run)
	lab.Serve(t, master.Listen(t, ":2379"), http.NotFoundHandler())
	kubelet.Heal("master-api")

	passed(t, run.Wait(t))
}

func TestAKubeletThatAwaitsApprovalIsNamedAndThenPasses(t *testing.T) {
	t.Parallel()
	cluster := lab.SharedCluster(t, "1.9")
	master := newMaster(t, cluster, unique("unapproved"), controlPlane(nil))
	kubelet := realkubelet.Start(t, cluster, master, realkubelet.Options{})

	fails(t, master, controlPlaneWait, lab.Object{"timeout": 0}, "pod.missing", "no certificate yet.*Approve")
	run := master.StartModule(t, controlPlaneWait, lab.Object{"timeout": forever})
	kubelet.Join(t)
	passed(t, run.Wait(t))
}
