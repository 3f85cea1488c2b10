package wait

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/realkubelet"
)

const kubeletCheck = "kubelet_check"

func TestKubeletCheckTriesTheCredentialAndShowsNoneOfIt(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version string) {
		cluster, name := lab.SharedCluster(t, version), unique("credential")
		host := lab.NewHost(t, lab.HostOptions{Hostname: name})
		realkubelet.Start(t, cluster, host, realkubelet.Options{}).AwaitRequest(t)
		assert.Contains(t, passes(t, host, kubeletCheck, lab.Object{"node_name": name}).Text("msg"), "accepts its bootstrap credential")
		fails(t, host, kubeletCheck, lab.Object{"node_name": name + ".example.com"}, "kubelet.other_name", "kernel hostname.*hostnamectl set-hostname")
		bootstrap := host.ReadFile(t, realkubelet.BootstrapKubeconfig)
		certificate := func(ca *lab.Authority, node string, from, until time.Time) string {
			return lab.KubeconfigFor(cluster.URL, cluster.CA.Cert, ca.Issue(t, lab.Certificate{
				CommonName: "system:node:" + node, Organizations: []string{"system:nodes"}, NotBefore: from, NotAfter: until,
			}))
		}
		now := time.Now()
		expired := certificate(cluster.CA, name, now.Add(-48*time.Hour), now.Add(-time.Hour))
		deadToken := strings.Replace(bootstrap, lab.Bootstrap.Token, "gone00.fedcba9876543210", 1)

		for _, c := range []struct{ client, bootstrap, id, pattern string }{
			// kubeadm#630
			{"", deadToken, "kubelet.credential_rejected", "bootstrap token .* has expired.*kubeadm token create"},
			// origin#24242
			{expired, deadToken, "kubelet.credential_expired", `expired at \d{4}-.*rejects its bootstrap credential too.*no request to approve`},
			{expired, "", "kubelet.credential_expired", "expired at .* clock says"},
			{certificate(cluster.CA, name, now.Add(time.Hour), now.Add(48*time.Hour)), "", "kubelet.credential_expired", "not valid until .*Synchronise"},
			// microk8s#3270
			{certificate(cluster.CA, strings.ToUpper(name), time.Time{}, time.Time{}), "", "kubelet.credential_name", strings.ToUpper(name) + ".* another node"},
			{certificate(lab.NewAuthority(t, "earlier"), name, time.Time{}, time.Time{}), "", "kubelet.credential_rejected", "earlier install"},
			{"", cluster.KubeconfigText(t, lab.User(unique("nobody"))), "kubelet.credential_rejected", "system:node-bootstrapper"},
			{"", "users: [{token: fedcba9876543210", "kubelet.no_credential", "not a valid kubeconfig"},
			{"", "", "kubelet.no_credential", "no file at"},
		} {
			for path, content := range map[string]string{realkubelet.Kubeconfig: c.client, realkubelet.BootstrapKubeconfig: c.bootstrap} {
				if host.Remove(t, path); content != "" {
					host.WriteFile(t, path, content)
				}
			}
			result := fails(t, host, kubeletCheck, nil, c.id, c.pattern)
			assert.Len(t, result.Objects("findings"), 1, result.String())
			assert.NotRegexp(t, "fedcba98|LS0tLS1|PRIVATE KEY", result.String())
		}

		host.WriteFile(t, realkubelet.Kubeconfig, expired)
		host.WriteFile(t, realkubelet.BootstrapKubeconfig, bootstrap)
		assert.Contains(t, host.RunModule(t, kubeletCheck, nil).Text("msg"), "nodejoin_rejoin=true")
	})
}

func TestKubeletCheckUsesTheKubeletsProxyAndNotItsOwn(t *testing.T) {
	t.Parallel()
	cluster, host := lab.SharedCluster(t, "1.34"), lab.NewHost(t, lab.HostOptions{})
	proxy := lab.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "denied", http.StatusForbidden) }))
	host.Setenv("HTTPS_PROXY", strings.Replace(proxy, "//", "//squid:hunter2@", 1))
	kubelet := realkubelet.Start(t, cluster, host, realkubelet.Options{})
	host.Setenv("NO_PROXY", cluster.Address.String())

	result := fails(t, host, kubeletCheck, nil, "api.proxied", "through the proxy.* NO_PROXY in the kubelet's environment.*daemon-reload")
	assert.NotContains(t, result.String(), "hunter2")

	kubelet.Stop()
	kubelet.Start(t)
	host.Setenv("NO_PROXY", "example.com")
	passes(t, host, kubeletCheck, nil)
}

func TestAnOldKubeletThatExitsOverTheAPIIsASymptom(t *testing.T) {
	t.Parallel()
	cluster, host := lab.SharedCluster(t, "1.9"), lab.NewHost(t, lab.HostOptions{})
	remove := host.Filter(t, lab.Reject, lab.Outbound, 6443)
	awaitExit(t, realkubelet.Start(t, cluster, host, realkubelet.Options{}))

	fails(t, host, kubeletCheck, nil, "api.refused", "refuses connections")
	remove()
	fails(t, host, kubeletCheck, nil, "kubelet.not_running", "cannot create certificate signing request.*systemctl restart kubelet")
}
