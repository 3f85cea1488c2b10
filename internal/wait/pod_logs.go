package wait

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
)

const (
	// maxLogs is how many containers' logs are fetched: a message shows no more.
	maxLogs    = 5
	logTimeout = 2 * time.Second
)

// podLogs holds the last words of containers that keep exiting, fetched through the API. Read it under the board's lock.
type podLogs map[logKey]fetchedLog

type logKey struct{ podUID, container string }

type fetchedLog struct {
	restarts int
	words    []string
}

func (l podLogs) of(pod kube.Pod) func(kube.ContainerStatus) []string {
	return func(c kube.ContainerStatus) []string { return l[logKey{pod.Metadata.UID, c.Name}].words }
}

// followLogs fetches a container's log once for each restart. wanted is called under the board's lock, once all of after are closed.
func followLogs(b *board, client *kube.Client, pods *collection[kube.Pod], wanted func(kube.Pod) bool, after ...chan struct{}) podLogs {
	type request struct {
		kube.Pod
		kube.ContainerStatus
	}
	logs := podLogs{}
	b.start(func(ctx context.Context, update update) error {
		awaitAll(ctx, append(after, pods.looked)...)
		return every(ctx, time.Second, func() error {
			var requests []request
			b.locked(func() {
				for _, name := range slices.Sorted(maps.Keys(pods.items)) {
					for _, c := range statuses(pods.items[name]) {
						if pods.err == nil && len(requests) < maxLogs && crashing(c, time.Now()) && wanted(pods.items[name]) {
							requests = append(requests, request{pods.items[name], c})
						}
					}
				}
			})
			parallel.Map(ctx, maxLogs, requests, func(ctx context.Context, r request) struct{} {
				key := logKey{r.Metadata.UID, r.Name}
				var known fetchedLog
				b.locked(func() { known = logs[key] })
				if known.words == nil || known.restarts != r.RestartCount {
					if words := fetchLastWords(ctx, client, r.Pod, r.ContainerStatus); words != nil {
						update(false, func() { logs[key] = fetchedLog{r.RestartCount, words} })
					}
				}
				return struct{}{}
			})
			update(true, func() {})
			return nil
		})
	})
	return logs
}

func awaitAll(ctx context.Context, events ...chan struct{}) {
	for _, event := range events {
		select {
		case <-event:
		case <-ctx.Done():
		}
	}
}

func fetchLastWords(ctx context.Context, client *kube.Client, pod kube.Pod, c kube.ContainerStatus) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	query := url.Values{"container": {c.Name}, "tailLines": {"100"}}
	if c.State.Running != nil {
		query.Set("previous", "true")
	}
	text, err := client.Text(ctx, namespaced("/api/v1", pod.Metadata.Namespace, "pods/"+url.PathEscape(pod.Metadata.Name)+"/log?"+query.Encode()))
	// A kubelet that has just removed the container says so with status 200.
	if err != nil || strings.HasPrefix(text, "unable to retrieve container logs") || strings.HasPrefix(text, "failed to ") && strings.Contains(text, "/var/log/pods/") {
		return nil
	}
	return logtext.LastWords(strings.Split(text, "\n"))
}
