package preflight

import (
	"fmt"
	"net/http"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

func (s *site) listen(h *lab.Host, service string, port int) verdict {
	s.Helper()
	return s.run(h, "port_check", lab.Object{"listen": []lab.Object{{"port": port, "service": service}}})
}

func (s *site) probe(h *lab.Host, targets any) verdict {
	s.Helper()
	return s.run(h, "port_check", lab.Object{"probe": targets, "timeout": 2})
}

// occupy holds a port with a process of the host that goes by the program's name.
func (s *site) occupy(h *lab.Host, program string, port int) {
	s.Helper()
	script := fmt.Sprintf("import socket, time; s = socket.create_server(('', %d)); print(flush=True); time.sleep(600)", port)
	python := lab.Tool(s, "ansible-2.20", "python")
	cmd := exec.Command(python, "-c", script)
	cmd.Args[0], cmd.Env = "/usr/sbin/"+program, []string{"PYTHONHOME=" + python + "/../.."}
	out, err := cmd.StdoutPipe()
	require.NoError(s, err)
	h.Start(s, cmd)
	s.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = out.Read(make([]byte, 1))
	require.NoError(s, err)
}

func TestAListenerExitsOnItsOwn(t *testing.T) {
	s := newSite(t)
	h := s.host("a.example.com")
	listener := s.run(h, "port_check", lab.Object{"listen": "8443,2379", "lifetime": 1}).has()
	require.Len(t, listener.Objects("targets"), 2)
	lab.Eventually(t, "the listener to exit", func() error {
		if result := s.probe(h, listener.Get("targets")); len(result.findings()) < 2 {
			return fmt.Errorf("it still answers: %s", result)
		}
		return nil
	})
}

func TestAnInterruptedRunsListenerGivesWay(t *testing.T) {
	s := newSite(t)
	master, node := s.host("master1.example.com"), s.host("worker1.example.com")
	earlier := s.listen(master, "api", 6443).has()
	s.check(master, lab.Object{"roles": "master"}).has()

	s.probe(node, s.listen(master, "api", 6443).has().Get("targets")).has()

	s.probe(node, earlier.Get("targets")).has("error port.someone_else")
}

func TestSomeoneElsesServerIsNeitherOursNorStopped(t *testing.T) {
	s := newSite(t)
	h := s.host("a.example.com")
	methods := make(chan string, 10)
	lab.Serve(t, h.Listen(t, ":8443"), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { methods <- r.Method }))

	result := s.probe(h, []lab.Object{{"address": h.Address.String(), "port": 8443, "nonce": "x"}}).has("error port.someone_else")
	s.run(h, "port_check", lab.Object{"stop": 8443}).has("unknown port.listener_gone")

	assert.Equal(t, "someone else answered", result.Objects("probes")[0].Text("state"))
	require.Len(t, methods, 2)
	assert.Equal(t, "GET GET", <-methods+" "+<-methods)
}

func TestAHostProbesOnlyWhatItsRolesDial(t *testing.T) {
	s := newSite(t)
	master, node := s.host("master1.example.com"), s.host("worker1.example.com")
	ports := s.check(master, lab.Object{"roles": "master,etcd"}).has().Get("host", "listen")
	targets := s.run(master, "port_check", lab.Object{"listen": ports}).has().Get("targets")
	for role, want := range map[string][]int{"node": {6443}, "lb": {6443}, "etcd": {2380}, "master": {6443, 2379, 10250}} {
		var got []int
		for _, probe := range s.run(node, "port_check", lab.Object{"probe": targets, "roles": role}).has().Objects("probes") {
			got = append(got, probe.Int("port"))
		}
		assert.Equal(t, want, got, role)
	}
}
