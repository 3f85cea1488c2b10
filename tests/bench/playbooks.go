package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
)

var fleetSizes = flag.String("hosts", "200,1000", "the sizes of fleet for the group playbooks")

// Past largeFleet, each playbook is run once, and only on the current Ansible.
const largeFleet = 200

const rawPlay = "- hosts: all\n  gather_facts: false\n  tasks:\n    - raw: \"true\"\n"

// measurePlaybooks gives the controller's processor time for each playbook, as a multiple of one raw task on each host.
// Each host has an sshd of its own, so the hosts' work is not counted. A machine's speed drifts, so each run is
// compared with the raw tasks just before and after it.
func measurePlaybooks(t lab.T) {
	cluster := lab.NewCluster(t, lab.ClusterOptions{})
	inventory := lab.Inventory{Vars: map[string]any{"nodejoin_kubeconfig": cluster.AdminKubeconfig}}
	cache, raw := filledCache(t), save(t, "raw.yml", rawPlay, 0o600)
	// The lab's hosts are not fit to be nodes.
	neverFail := []string{"-e", "nodejoin_fail_on=never"}
	current, old := product.Collection(t, "2.20"), lab.NewAnsible(t, "2.9")
	for size := range strings.SplitSeq(*fleetSizes, ",") {
		count, err := strconv.Atoi(size)
		check(t, err)
		for n := len(inventory.Hosts); n < count; n++ {
			host := lab.NewHost(t, lab.HostOptions{Hostname: fmt.Sprintf("node%d.example.com", n)})
			host.Shell(t, "mkdir /root/.nodejoin-cache; mount --bind "+cache+" /root/.nodejoin-cache")
			cluster.SimulateKubelet(t, lab.SimOptions{Host: host})
			groups := []string{"nodes", "masters"}[:2-min(n/3, 1)]
			inventory.Hosts = append(inventory.Hosts, lab.InventoryHost{SSH: host.StartSSH(t, lab.SSHOptions{}), Groups: groups})
		}
		last := map[*lab.Ansible]float64{}
		for _, c := range []struct {
			ansible         *lab.Ansible
			label, playbook string
			failedHosts     int
			args            []string
		}{
			{current, "`join`", "nodejoin.openshift.join", 0, nil},
			// The kubelets are simulated, so no host shows one running.
			{current, "`diagnose`, every node with a cause", "nodejoin.openshift.diagnose", count, nil},
			{current, "`preflight`", "nodejoin.openshift.preflight", 0, neverFail},
			{old, "`preflight` on Ansible 2.9", filepath.Join(product.Dropin(t), "preflight.yml"), 0, neverFail},
		} {
			if count > largeFleet && c.ansible == old {
				continue
			}
			path, peak := c.ansible.WriteInventory(t, inventory), 0.0
			if last[c.ansible] == 0 {
				// The first run opens the ssh connections, which the others share.
				controllerCost(t, c.ansible, path, raw, 0)
				last[c.ansible], _ = controllerCost(t, c.ansible, path, raw, 0)
			}
			var ours, baseline, ratios samples
			for len(ours) == 0 || len(ours) < *runs && count <= largeFleet {
				before := last[c.ansible]
				seconds, mebibytes := controllerCost(t, c.ansible, path, c.playbook, c.failedHosts, c.args...)
				peak = max(peak, mebibytes)
				last[c.ansible], _ = controllerCost(t, c.ansible, path, raw, 0)
				around := (before + last[c.ansible]) / 2
				ours, baseline, ratios = append(ours, seconds), append(baseline, around), append(ratios, seconds/around)
			}
			fmt.Printf("| Controller's CPU for %s, %d hosts | %.1f s, %.0f MiB | one `raw` task a host: %.1f s | %.2f times that (%.2f to %.2f) |\n",
				c.label, count, ours.median(), peak, baseline.median(), ratios.median(), slices.Min(ratios), slices.Max(ratios))
		}
	}
}

// filledCache returns a folder that every host can share as its cache.
func filledCache(t lab.T) string {
	binary, err := os.ReadFile(lab.Binary(t))
	check(t, err)
	dir := filepath.Dir(save(t, fmt.Sprintf("%x", sha256.Sum256(binary)), string(binary), 0o700))
	check(t, os.Chmod(dir, 0o700))
	return dir
}

// controllerCost gives the processor time of Ansible, its workers and their ssh clients, and the peak memory of its main process.
func controllerCost(t lab.T, ansible *lab.Ansible, inventory, playbook string, failedHosts int, args ...string) (seconds, mebibytes float64) {
	var output bytes.Buffer
	cmd := ansible.Command(t, "ansible-playbook", append([]string{"--forks=5", "-i", inventory, playbook}, args...)...)
	cmd.Env = append(cmd.Env, "ANSIBLE_PIPELINING=true", "ANSIBLE_TIMEOUT=120", "ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=30m")
	cmd.Stdout, cmd.Stderr = &output, &output
	mebibytes, err := runForPeak(cmd)
	if text := output.String(); strings.Count(text, " failed=1") != failedHosts || failedHosts == 0 && err != nil {
		t.Fatalf("bench: %s: %v\n%s", playbook, err, text[max(0, len(text)-12000):])
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), mebibytes
}
