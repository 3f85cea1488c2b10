// Package lab runs real Kubernetes control planes, test hosts and Ansible on one Linux machine (5.12 or later).
//
// [Main], for tests, and [Run], for programs, move the process into namespaces that have no route out and that vanish
// with it. They need root or unprivileged user namespaces. The programs come from scripts/install-tools.
//
//	func TestMain(m *testing.M) { lab.Main(m) }
//
//	func TestWorkerJoins(t *testing.T) {
//		t.Parallel()
//		cluster := lab.SharedCluster(t, "1.34") // or lab.NewCluster, to stop it or count its requests
//		worker := lab.NewHost(t, lab.HostOptions{Hostname: "Worker1.Example.COM"})
//		worker.WriteFile(t, "/etc/resolv.conf", "nameserver "+lab.ServeDNS(t, zone).String()+"\n")
//		cluster.SimulateKubelet(t, lab.SimOptions{Host: worker})
//		stranger := cluster.FileCSR(t, lab.CSR{Node: "worker1.example.com", As: lab.User("alice")})
//
//		result := worker.RunModule(t, "csr_approve", lab.Object{
//			"kubeconfig": cluster.AdminKubeconfig,
//			"nodes":      []string{"worker1.example.com"},
//		})
//		require.False(t, result.Bool("failed"), result.Text("msg"))
//		require.Equal(t, lab.Pending, cluster.CSRState(t, stranger))
//
//		worker.Filter(t, lab.Drop, lab.Inbound, 10250)
//		inventory := lab.Inventory{Hosts: []lab.InventoryHost{{Host: worker, Groups: []string{"nodes"}}}}
//		run := lab.NewAnsible(t, "2.20").Playbook(t, inventory, "testdata/join.yml")
//		require.NotZero(t, run.Code, run.Output)
//	}
//
// Everything ends with the T that made it. Addresses never collide, but tests that share a cluster must choose
// different node names. T.TempDir, the repository and the tools have the same paths on every host.
package lab
