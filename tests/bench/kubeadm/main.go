// Command kubeadm measures, on real machines, the time from a command to two new workers that work. It needs root.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

var runs = flag.Int("runs", 3, "runs of each way")

// withToken is the usual way to do what enroll does, as a playbook.
const withToken = `
- hosts: nodes
  gather_facts: false
  tasks:
    - {raw: kubeadm token create --print-join-command, delegate_to: "{{ groups.masters[0] }}", run_once: true, register: token}
    - raw: "{{ token.stdout | trim }}"
- import_playbook: nodejoin.openshift.join
`

func main() {
	flag.Parse()
	machines.Run(func(t lab.T) {
		cluster := machines.NewCluster(t, machines.ClusterOptions{})
		tokenPlaybook := filepath.Join(t.TempDir(), "token.yml")
		if err := os.WriteFile(tokenPlaybook, []byte(withToken), 0o600); err != nil {
			t.Fatalf("bench: %v", err)
		}
		var elapsed [2][]float64
		for range *runs {
			for i, playbook := range []string{"nodejoin.openshift.enroll", tokenPlaybook} {
				lab.Scope(func(t lab.T) { elapsed[i] = append(elapsed[i], addWorkers(t, cluster, playbook).Seconds()) })
			}
		}
		ours, theirs := slices.Sorted(slices.Values(elapsed[0]))[*runs/2], slices.Sorted(slices.Values(elapsed[1]))[*runs/2]
		fmt.Printf("| From `enroll` to two new workers that are Ready and answer the API server | %.1f s | `kubeadm join`, then `join`: %.1f s | %.2f |\n",
			ours, theirs, theirs/ours)
	})
}

func addWorkers(t lab.T, cluster *machines.Cluster, playbook string) time.Duration {
	workers := []*machines.Machine{cluster.NewMachine(t, machines.Options{}), cluster.NewMachine(t, machines.Options{})}
	began := time.Now()
	if run := product.Collection(t, "2.20").Playbook(t, cluster.InventoryWith(workers...), "--become", playbook); run.Code != 0 {
		t.Fatalf("bench: %.4000s", run.Output)
	}
	cluster.AwaitHealthy(t, workers...)
	return time.Since(began)
}
