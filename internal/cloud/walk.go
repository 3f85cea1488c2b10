package cloud

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"nodejoin/internal/parallel"
)

const (
	walkers      = 8
	maxWalkKeys  = 5000
	maxWalkDepth = 10
	maxWalkBytes = 16 << 20
)

// secretFolders hold credentials or SSH keys, which would end up in Ansible's fact cache.
var secretFolders = []string{"iam", "identity-credentials", "managed-ssh-keys", "public-keys"}

// getter fetches a path under /latest/meta-data/.
type getter func(ctx context.Context, path string) (string, error)

// walk builds a tree from EC2-style paths, of which "" and those that end in a slash are listings.
// A key that is listed but missing is left out, as EC2 has such keys.
func walk(ctx context.Context, get getter, paths ...string) (map[string]any, error) {
	type reply struct {
		body string
		err  error
	}
	tree := map[string]any{}
	keys, size := 0, 0
	for depth := 0; len(paths) > 0; depth++ {
		if keys += len(paths); keys > maxWalkKeys || depth > maxWalkDepth {
			return nil, fmt.Errorf("the metadata goes past the limit of %d keys or %d levels", maxWalkKeys, maxWalkDepth)
		}
		var next []string
		for batch := range slices.Chunk(paths, 2*walkers) {
			replies := parallel.Map(ctx, walkers, batch, func(ctx context.Context, path string) reply {
				body, err := get(ctx, path)
				return reply{body, err}
			})
			for i, path := range batch {
				r := replies[i]
				switch size += len(r.body); {
				case path != "" && hasStatus(r.err, http.StatusNotFound):
				case r.err != nil:
					return nil, r.err
				case size > maxWalkBytes:
					return nil, fmt.Errorf("the metadata is larger than the limit of %d MiB", maxWalkBytes>>20)
				case path == "" || strings.HasSuffix(path, "/"):
					folderAt(tree, path)
					next = append(next, children(path, r.body)...)
				default:
					cut := strings.LastIndexByte(path, '/') + 1
					folderAt(tree, path[:cut])[path[cut:]] = leaf(r.body)
				}
			}
		}
		paths = next
	}
	return tree, nil
}

func children(folder, listing string) []string {
	var paths []string
	for line := range strings.Lines(listing) {
		line = strings.TrimSpace(line)
		name := strings.TrimSuffix(line, "/")
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") || folder == "" && slices.Contains(secretFolders, name) {
			continue
		}
		paths = append(paths, folder+line)
	}
	return paths
}

func folderAt(tree map[string]any, path string) map[string]any {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		child, ok := tree[name].(map[string]any)
		if !ok {
			child = map[string]any{}
			tree[name] = child
		}
		tree = child
	}
	return tree
}

// leaf is a string for one line, and a list for any other number.
func leaf(body string) any {
	lines := []any{}
	for line := range strings.Lines(body) {
		lines = append(lines, strings.TrimSpace(line))
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return lines
}
