package main

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"nodejoin/internal/parallel"
	"nodejoin/tests/lab"
)

const (
	renewalNodes  = 2000
	renewalRounds = 10
	idleFor       = time.Minute
)

// renewalService is the service's process, and when it said that it had approved each request.
type renewalService struct {
	pid      int
	approved sync.Map
}

func startRenewalService(t lab.T, cluster *lab.Cluster) *renewalService {
	kubeconfig := cluster.Kubeconfig(t, lab.ServiceAccount("nodejoin", "nodejoin-renewals"))
	cmd := exec.Command(lab.Binary(t), "renew", "--kubeconfig", kubeconfig, "--socket", filepath.Join(t.TempDir(), "s"))
	journal, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	s, lines := &renewalService{pid: cmd.Process.Pid}, bufio.NewScanner(journal)
	for !strings.HasPrefix(lines.Text(), "Healthy") {
		if !lines.Scan() {
			t.Fatalf("bench: the renewal service has ended")
		}
	}
	go func() {
		for lines.Scan() {
			if words := strings.Fields(lines.Text()); words[0] == "Approved" {
				s.approved.Store(words[1], time.Now())
			}
		}
	}()
	return s
}

func (s *renewalService) mebibytes(t lab.T, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	check(t, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	check(t, err)
	return kibibytes / 1024
}

func (s *renewalService) cpuSeconds(t lab.T) float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.pid))
	check(t, err)
	var user, system float64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	check(t, err)
	return (user + system) / 100
}

// realisticNode has a kubelet's five conditions and fifty images, which are most of what a list of Nodes weighs.
func realisticNode(name, ip string) lab.Object {
	var conditions, images []lab.Object
	for _, kind := range []string{"NetworkUnavailable", "MemoryPressure", "DiskPressure", "PIDPressure", "Ready"} {
		conditions = append(conditions, lab.Object{"type": kind, "status": "True", "reason": "KubeletReportsThis", "message": "kubelet is posting this status"})
	}
	for i := range 50 {
		images = append(images, lab.Object{"names": []string{fmt.Sprintf("registry.example.com/team/app@sha256:%064d", i)}, "sizeBytes": 1 << 27})
	}
	addresses := []lab.Object{{"type": "InternalIP", "address": ip}, {"type": "Hostname", "address": name}}
	return lab.Object{"metadata": lab.Object{"name": name}, "status": lab.Object{"addresses": addresses, "conditions": conditions, "images": images}}
}

func measureRenewals(t lab.T) {
	cluster := lab.NewCluster(t, lab.ClusterOptions{UnthrottledSigner: true})
	nodes := make([]lab.Object, renewalNodes)
	for i := range nodes {
		nodes[i] = lab.Object{"name": fmt.Sprintf("node-%d.example.com", i), "addresses": fmt.Sprintf("10.1.%d.%d", i/256, i%256)}
	}
	admin := cluster.Client(t, lab.Admin)
	for _, err := range parallel.Map(context.Background(), 8, nodes, func(_ context.Context, n lab.Object) error {
		_, err := admin.Do(http.MethodPost, "/api/v1/nodes", realisticNode(n.Text("name"), n.Text("addresses")))
		return err
	}) {
		check(t, err)
	}
	if result := lab.RunModule(t, "renewal_roster", lab.Object{"kubeconfig": cluster.AdminKubeconfig, "nodes": nodes}); result.Bool("failed") {
		t.Fatalf("bench: %s", result.Text("msg"))
	}
	service := startRenewalService(t, cluster)

	var latencies, resident samples
	for range renewalRounds {
		type filing struct {
			request string
			at      time.Time
		}
		for _, f := range parallel.Map(context.Background(), 4, nodes, func(_ context.Context, n lab.Object) filing {
			request := cluster.FileCSR(t, lab.CSR{Node: n.Text("name"), Serving: true, SANs: []string{n.Text("name"), n.Text("addresses")}})
			return filing{request, time.Now()}
		}) {
			lab.Eventually(t, "the approval of "+f.request, func() error {
				at, done := service.approved.LoadAndDelete(f.request)
				if !done {
					return os.ErrNotExist
				}
				latencies = append(latencies, at.(time.Time).Sub(f.at).Seconds()*1000)
				return nil
			})
		}
		resident = append(resident, service.mebibytes(t, "VmRSS"))
	}
	slices.Sort(latencies)
	const work = "The renewal service with 2,000 nodes"
	row(work+": from filing to approval, 99th percentile of 20,000", fmt.Sprintf("%.0f ms", latencies[len(latencies)*99/100]))
	row(work+": peak memory", fmt.Sprintf("%.0f MiB", service.mebibytes(t, "VmHWM")))
	row(work+": memory after each 2,000 renewals", strings.Trim(fmt.Sprintf("%.0f", []float64(resident)), "[]")+" MiB")
	time.Sleep(5 * time.Second)
	before := service.cpuSeconds(t)
	time.Sleep(idleFor)
	row(work+": idle for a minute", fmt.Sprintf("%.2f%% of a core", 100*(service.cpuSeconds(t)-before)/idleFor.Seconds()))
}
