package wait

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/kube"
	"nodejoin/internal/kubelet"
	"nodejoin/internal/kubeletcheck"
	"nodejoin/internal/logtext"
)

const (
	// localRest is the pause between two looks at a host that is busy starting its control plane.
	localRest    = 2 * time.Second
	localTimeout = 3 * time.Second
)

// ControlPlane waits for the static pods of the host that it runs on.
type ControlPlane struct {
	Config
	// Checker gives the host, and the way to connect.
	Checker    *kubeletcheck.Checker
	Connection kube.Options
	// NodeName is empty for the kubelet's own, and ManifestsDir for the kubelet's folder.
	NodeName, ManifestsDir string
}

// localFacts is what the host shows without the API.
type localFacts struct {
	kubeletcheck.Facts
	dirs      []string
	manifests []manifest
	logs      []containerLog
	api       localAPI
}

type containerLog struct {
	host.ContainerLog
	words []string
	fatal bool
}

// localAPI is this host's own API server. It is looked at only while the kubeconfig's fails.
type localAPI struct {
	// url is set if it answers, and is not the kubeconfig's.
	url string
	// squatter has a Program if something else holds its port.
	squatter host.Socket
}

// namespaceView is what the API shows of one namespace.
type namespaceView struct {
	pods     *collection[kube.Pod]
	warnings *collection[kube.Report]
	logs     podLogs
}

type controlPlaneWait struct {
	ControlPlane
	board      *board
	client     *kube.Client
	local      localFacts
	lookedHere chan struct{}
	namespaces map[string]namespaceView
}

// Wait returns the outcome and the node name that it waited under.
func (c ControlPlane) Wait(ctx context.Context) (Outcome, string, error) {
	client, err := c.Checker.Connect(c.Connection)
	if err != nil {
		return Outcome{}, "", err
	}
	w := &controlPlaneWait{
		ControlPlane: c, board: newBoard(ctx), client: client, lookedHere: make(chan struct{}), namespaces: map[string]namespaceView{},
	}
	w.board.start(w.followHost)
	outcome, err := w.board.await(c.Config, client, "pod", func() verdict { return w.facts().judge() })
	if stopped, is := w.local.Stopped(); is && err == nil && !outcome.Failed {
		// The API shows a pod as Ready for a while after its kubelet has gone.
		outcome.Findings = []finding.Finding{stopped.As(finding.Warning)}
	}
	return outcome, w.nodeName(), err
}

func (w *controlPlaneWait) nodeName() string { return cmp.Or(w.NodeName, w.local.Name()) }

func (w *controlPlaneWait) facts() controlPlaneFacts {
	f := controlPlaneFacts{localFacts: w.local, node: w.nodeName(), server: w.client.Server(), namespaces: w.namespaces, now: time.Now()}
	if err := w.apiError(); err != nil {
		f.outage = apiFailure(w.client, err)
	}
	return f
}

func (w *controlPlaneWait) apiError() error {
	for _, namespace := range slices.Sorted(maps.Keys(w.namespaces)) {
		if err := w.namespaces[namespace].pods.err; err != nil {
			return err
		}
	}
	return nil
}

func (w *controlPlaneWait) followHost(ctx context.Context, update update) error {
	machine, first := w.Checker.Machine, true
	return every(ctx, localRest, func() (err error) {
		local := localFacts{dirs: manifestDirs(w.ManifestsDir, kubelet.Gather(ctx, machine))}
		if local.manifests, err = readManifests(machine, local.dirs); err != nil {
			return err
		}
		looked := w.watchNamespaces(local.manifests)
		if local.Facts, err = w.Checker.Gather(ctx); err != nil {
			return err
		}
		awaitAll(ctx, looked...)
		var outage error
		if w.board.locked(func() { outage = w.apiError() }); outage != nil {
			local.api = w.probeLocalAPI(ctx, local)
		}
		local.logs = readContainerLogs(machine, local.manifests)
		update(true, func() { w.local = local })
		if first {
			first = false
			close(w.lookedHere)
		}
		return nil
	})
}

// watchNamespaces starts on those that are new. Only followHost's goroutine calls it.
func (w *controlPlaneWait) watchNamespaces(manifests []manifest) (looked []chan struct{}) {
	for _, m := range manifests {
		if _, watched := w.namespaces[m.namespace()]; watched || m.err != nil {
			continue
		}
		view := namespaceView{
			pods:     watch[kube.Pod](w.board, w.client, namespaced("/api/v1", m.namespace(), "pods"), "", required),
			warnings: watchWarnings(w.board, w.client, m.namespace()),
		}
		// Docker's journald driver leaves no files, and then only the kubelet has a container's output.
		view.logs = followLogs(w.board, w.client, view.pods, func(pod kube.Pod) bool {
			return pod.Spec.NodeName == w.nodeName() && len(w.local.logsOf(pod.Metadata.Namespace, pod.Metadata.Name)) == 0
		}, w.lookedHere)
		w.board.locked(func() { w.namespaces[m.namespace()] = view })
		looked = append(looked, view.pods.looked)
	}
	return looked
}

func readContainerLogs(machine host.Machine, manifests []manifest) []containerLog {
	var logs []containerLog
	for _, log := range machine.ContainerLogs() {
		if slices.ContainsFunc(manifests, func(m manifest) bool { return m.owns(log) }) {
			output := machine.ContainerOutput(log)
			logs = append(logs, containerLog{log, logtext.LastWords(output), endsFatally(output)})
		}
	}
	return logs
}

func (l localFacts) logsOf(namespace, pod string) []containerLog {
	return slices.DeleteFunc(slices.Clone(l.logs), func(log containerLog) bool { return log.Namespace != namespace || log.Pod != pod })
}

func (w *controlPlaneWait) probeLocalAPI(ctx context.Context, local localFacts) (api localAPI) {
	i := slices.IndexFunc(local.manifests, manifest.isAPI)
	if i < 0 {
		return api
	}
	server, _ := url.Parse(w.client.Server())
	serverPort, _ := strconv.Atoi(cmp.Or(server.Port(), "443"))
	port := cmp.Or(local.manifests[i].apiPort(), serverPort)
	for _, socket := range w.Checker.Machine.Listening(port) {
		address := socket.Address.Addr()
		if address.IsUnspecified() {
			address = local.Network.Default
		}
		// A load balancer may rightly share the port, on an address of its own.
		if !slices.Contains([]string{"", "kube-apiserver", "openshift", "hyperkube"}, socket.Program) {
			if address == local.Network.Default {
				api.squatter = socket
			}
			continue
		}
		options := w.Connection
		options.Host, options.Proxy = "https://"+net.JoinHostPort(address.String(), strconv.Itoa(port)), ""
		options.ProxyFor = func(*url.URL) (*url.URL, error) { return nil, nil }
		alreadyTried := port == serverPort && isThisHost(server.Hostname(), address, local.Name())
		if address.IsValid() && !alreadyTried && w.answers(ctx, options) {
			return localAPI{url: options.Host}
		}
	}
	return api
}

// isThisHost reports whether the kubeconfig's server is this very host, which is then merely coming up.
func isThisHost(name string, address netip.Addr, nodeName string) bool {
	return name == address.String() || name == nodeName || name == "localhost" || name == "127.0.0.1"
}

func (w *controlPlaneWait) answers(ctx context.Context, options kube.Options) bool {
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	client, err := w.Checker.Connect(options)
	if err != nil {
		return false
	}
	defer client.Close()
	text, err := client.Text(ctx, "/healthz")
	return err == nil && text == "ok"
}
