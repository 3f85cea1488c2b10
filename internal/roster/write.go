package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"nodejoin/internal/csr"
	"nodejoin/internal/kube"
	"nodejoin/internal/parallel"
)

const maxWrites = 16

// Add puts nodes on the roster, if the cluster has one, and returns the names of those that were new or changed.
// A credential that may not even look for the roster adds nothing, and gets no error.
func Add(ctx context.Context, client *kube.Client, nodes []csr.Node, dryRun bool) (changed []string, err error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	switch exists, err := Exists(ctx, client); {
	case kube.Code(err) == http.StatusForbidden:
		return nil, nil
	case !exists:
		return nil, err
	}
	return Write(ctx, client, nodes, dryRun)
}

// Write makes each node's entry say what the node does, and leaves every other entry alone. It checks all the nodes
// before it writes one. With an error, it still returns those that it changed.
func Write(ctx context.Context, client *kube.Client, nodes []csr.Node, dryRun bool) (changed []string, err error) {
	if nodes, err = Check(nodes); err != nil {
		return nil, err
	}
	stored := map[string]configMap{}
	if err := kube.List(ctx, client, entriesPath, entrySelector, func(c configMap) { stored[c.Metadata.Name] = c }); err != nil {
		return nil, err
	}
	var due []csr.Node
	for _, n := range nodes {
		if err := entryOf(stored[n.Name]).err; errors.Is(err, errNewer) {
			return nil, fmt.Errorf("the roster's entry for %s is left as it is: %w", n.Name, err)
		}
		if !maps.Equal(stored[n.Name].Data, encode(n)) {
			due = append(due, n)
		}
	}
	failures := parallel.Map(ctx, maxWrites, due, func(ctx context.Context, n csr.Node) error {
		if dryRun {
			return nil
		}
		return put(ctx, client, n, stored[n.Name].Metadata.ResourceVersion)
	})
	for i, failure := range failures {
		if err = cmp.Or(err, failure); failure == nil {
			changed = append(changed, due[i].Name)
		}
	}
	return changed, err
}

// Check returns the nodes as they are stored, or why one could not be read back.
func Check(nodes []csr.Node) ([]csr.Node, error) {
	nodes, err := csr.Normalize(nodes)
	for _, n := range nodes {
		if _, err := decode(n.Name, encode(n)); err != nil {
			return nil, fmt.Errorf("%s cannot go on the roster: %w", n.Name, err)
		}
	}
	return nodes, err
}

// put creates an entry, or replaces the version that was read.
func put(ctx context.Context, client *kube.Client, n csr.Node, version string) error {
	path := entriesPath + "/" + n.Name
	metadata := map[string]any{"name": n.Name, "resourceVersion": version, "labels": map[string]string{ManagedBy: Manager, entryLabel: "node"}}
	object := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": encode(n)}
	var err error
	if version == "" {
		err = client.Post(ctx, entriesPath, object, nil)
	} else {
		err = client.Put(ctx, path, object, nil)
	}
	// Another run may have written the same thing in the same moment.
	var now configMap
	if err == nil || kube.Code(err) == http.StatusConflict && client.Get(ctx, path, &now) == nil &&
		maps.Equal(now.Data, encode(n)) && now.Metadata.Labels[entryLabel] != "" {
		return nil
	}
	return fmt.Errorf("writing the roster's entry for %s: %w", n.Name, err)
}
