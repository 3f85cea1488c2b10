package wait

import (
	"context"
	"net/url"

	"nodejoin/internal/kube"
)

// collection is a live copy of some of the API's objects, by name. Read it under the board's lock.
type collection[T kube.Object] struct {
	items map[string]T
	// deleted holds the names that were seen and then went away.
	deleted map[string]bool
	// err is set while the copy may be stale.
	err error
	// looked is closed after the first list, or the first failure to get one.
	looked chan struct{}
}

// need says whether a wait can do without a collection that it may not read.
type need bool

const (
	required need = true
	optional need = false
)

func watch[T kube.Object](b *board, client *kube.Client, path, fields string, need need) *collection[T] {
	c := &collection[T]{items: map[string]T{}, deleted: map[string]bool{}, looked: make(chan struct{})}
	selectors := url.Values{}
	if fields != "" {
		selectors.Set("fieldSelector", fields)
	}
	names, first := map[string]string{}, true
	settle := func(err error) {
		if c.err = err; first {
			first = false
			close(c.looked)
		}
	}
	b.start(func(ctx context.Context, update update) error {
		err := kube.Watch(ctx, client, path, selectors, func(e kube.Event[T]) {
			update(e.Type == kube.Synced || e.Type == kube.Lost, func() {
				switch e.Type {
				case kube.Changed:
					names[e.Key] = e.Object.Meta().Name
					c.items[names[e.Key]] = e.Object
				case kube.Deleted:
					c.deleted[names[e.Key]] = true
					delete(c.items, names[e.Key])
					delete(names, e.Key)
				case kube.Synced, kube.Lost:
					settle(e.Err)
				}
			})
		})
		if need == required {
			return err
		}
		update(true, func() { settle(err) })
		return nil
	})
	return c
}

func namespaced(group, namespace, resource string) string {
	return group + "/namespaces/" + url.PathEscape(namespace) + "/" + resource
}

func apiFailure(client *kube.Client, err error) cause {
	f, definite := client.Explain(err)
	return cause{stateUnknown, f, definite}
}

// newestWarnings maps the UID of each object to the last warning about it.
func newestWarnings(events *collection[kube.Report]) map[string]kube.Report {
	newest := map[string]kube.Report{}
	for _, e := range events.items {
		if old, seen := newest[e.About.UID]; !seen || e.LastSeen.After(old.LastSeen) || e.LastSeen.Equal(old.LastSeen) && e.Metadata.Name > old.Metadata.Name {
			newest[e.About.UID] = e
		}
	}
	return newest
}

func watchWarnings(b *board, client *kube.Client, namespace string) *collection[kube.Report] {
	return watch[kube.Report](b, client, namespaced("/api/v1", namespace, "events"), "type=Warning", optional)
}
