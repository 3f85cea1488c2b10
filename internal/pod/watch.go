package pod

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"nodejoin/internal/kube"
	"nodejoin/internal/logtext"
	"nodejoin/internal/parallel"
	"nodejoin/internal/wait"
)

const (
	// maxLogs is how many containers' logs are fetched: a message shows no more.
	maxLogs    = 5
	logTimeout = 2 * time.Second
)

// Namespace is what the API shows of the pods in one namespace. Read it under the runner's lock.
type Namespace struct {
	Pods *wait.Collection[kube.Pod]
	// Events holds the warnings only.
	Events *wait.Collection[kube.Report]

	// logs holds the last words of containers that keep exiting.
	logs map[logKey]fetchedLog
}

type logKey struct{ podUID, container string }

type fetchedLog struct {
	restarts int
	words    []string
}

// Watch follows a namespace's pods and warnings. It also fetches, once for each restart, the log of a container that keeps
// exiting, if wantLog says so of its pod. That is called under the runner's lock, and only once after is closed.
func Watch(r *wait.Runner, client *kube.Client, namespace string, need wait.Need, wantLog func(kube.Pod) bool, after chan struct{}) Namespace {
	n := Namespace{
		Pods:   wait.Watch[kube.Pod](r, client, wait.Namespaced("/api/v1", namespace, "pods"), "", need),
		Events: wait.Watch[kube.Report](r, client, wait.Namespaced("/api/v1", namespace, "events"), "type=Warning", wait.Optional),
		logs:   map[logKey]fetchedLog{},
	}
	r.Start(func(ctx context.Context, update wait.Update) error {
		wait.After(ctx, after, n.Pods.Looked)
		return wait.Every(ctx, time.Second, func() error {
			var requests []logRequest
			r.Locked(func() { requests = n.missingLogs(wantLog) })
			fetched := parallel.Map(ctx, maxLogs, requests, func(ctx context.Context, request logRequest) []string { return request.fetch(ctx, client) })
			update(true, func() {
				for i, words := range fetched {
					if request := requests[i]; words != nil {
						n.logs[logKey{request.pod.UID, request.container.Name}] = fetchedLog{request.container.Restarts, words}
					}
				}
			})
			return nil
		})
	})
	return n
}

// LastWords returns a function that gives what has been fetched of the logs of a pod's containers.
func (n Namespace) LastWords(p kube.Pod) func(container string) []string {
	return func(container string) []string { return n.logs[logKey{p.Metadata.UID, container}].words }
}

// Warnings maps the UID of each object to the last warning about it.
func (n Namespace) Warnings() map[string]kube.Report {
	newest := map[string]kube.Report{}
	for _, e := range n.Events.Items {
		if old, seen := newest[e.About.UID]; !seen || e.LastSeen.After(old.LastSeen) || e.LastSeen.Equal(old.LastSeen) && e.Metadata.Name > old.Metadata.Name {
			newest[e.About.UID] = e
		}
	}
	return newest
}

type logRequest struct {
	pod       kube.Meta
	container Container
}

func (n Namespace) missingLogs(wantLog func(kube.Pod) bool) (requests []logRequest) {
	counted := 0
	for _, name := range slices.Sorted(maps.Keys(n.Pods.Items)) {
		p := n.Pods.Items[name]
		for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			c := describeState(status)
			if n.Pods.Failure != nil || counted == maxLogs || !c.crashing(time.Now()) || !wantLog(p) {
				continue
			}
			counted++
			if known := n.logs[logKey{p.Metadata.UID, c.Name}]; known.words == nil || known.restarts != c.Restarts {
				requests = append(requests, logRequest{p.Metadata, c})
			}
		}
	}
	return requests
}

func (r logRequest) fetch(ctx context.Context, client *kube.Client) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	query := url.Values{"container": {r.container.Name}, "tailLines": {"100"}}
	if r.container.State == running {
		query.Set("previous", "true")
	}
	text, err := client.Text(ctx, wait.Namespaced("/api/v1", r.pod.Namespace, "pods/"+url.PathEscape(r.pod.Name)+"/log?"+query.Encode()))
	// A kubelet that has just removed the container says so with status 200.
	if err != nil || strings.HasPrefix(text, "unable to retrieve container logs") || strings.HasPrefix(text, "failed to ") && strings.Contains(text, "/var/log/pods/") {
		return nil
	}
	return logtext.LastWords(strings.Split(text, "\n"))
}
