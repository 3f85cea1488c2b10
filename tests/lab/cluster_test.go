package lab

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSimulatedKubeletsJoin(t *testing.T) {
	t.Parallel()
	for _, version := range Versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := SharedCluster(t, version)
			k := c.SimulateKubelet(t, SimOptions{Host: NewHost(t, HostOptions{Hostname: "Sim.Example.COM"}), As: OpenShift3Bootstrapper})
			request := c.Get(t, c.CSRPath(k.ClientCSR(t)))
			require.Equal(t, OpenShift3Bootstrapper.User, request.Text("spec", "username"))
			c.Approve(t, k.ClientCSR(t))

			require.Equal(t, Pending, c.CSRState(t, k.ServingCSR(t)))
			if version == "1.9" {
				require.False(t, c.Exists(t, "/api/v1/nodes/sim.example.com"))
			} else {
				require.ErrorContains(t, c.KubeletHealth("sim.example.com"), "tls: internal error")
			}
			k.Join(t)
			require.NoError(t, c.KubeletHealth("sim.example.com"))

			untrusted := c.SimulateKubelet(t, SimOptions{Name: "self-signed", Serving: SelfSigned})
			untrusted.Join(t)
			require.ErrorContains(t, c.KubeletHealth(untrusted.Name), "x509")

			denied := c.FileCSR(t, CSR{Node: "denied"})
			c.Deny(t, denied)
			require.Equal(t, Denied, c.CSRState(t, denied))

			_, err := c.Client(t, User("stranger")).Do(http.MethodGet, "/api/v1/nodes", nil)
			require.Equal(t, http.StatusForbidden, StatusCode(err))
			require.Equal(t, []Request{{Verb: "list", URI: "/api/v1/nodes"}}, c.Requests(t, "stranger"))
		})
	}
}

func TestAControlPlaneOnAHostCarriesOnAfterARestart(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, ClusterOptions{Host: NewHost(t, HostOptions{}), Port: 8443, Controllers: []string{"daemonset"}})
	c.StopSigner()
	c.StopAPIServer()
	k := c.SimulateKubelet(t, SimOptions{Name: "patient"})
	c.StartAPIServer(t)
	c.Approve(t, k.ClientCSR(t))
	require.Equal(t, Approved, c.CSRState(t, k.ClientCSR(t)))
	c.StartSigner(t)
	k.Join(t)
	require.NoError(t, c.KubeletHealth(k.Name))

	c.Create(t, "/apis/apps/v1/namespaces/default/daemonsets", `{"metadata": {"name": "sync"}, "spec": {
		"selector": {"matchLabels": {"app": "sync"}},
		"template": {"metadata": {"labels": {"app": "sync"}}, "spec": {"containers": [{"name": "sync", "image": "sync"}]}}}}`)
	Eventually(t, "the DaemonSet's pod", func() error {
		if len(c.Get(t, "/api/v1/pods?fieldSelector=spec.nodeName=patient").Objects("items")) == 0 {
			return errors.New("no pod is bound to the node")
		}
		return nil
	})
}
