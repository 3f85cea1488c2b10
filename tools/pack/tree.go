package pack

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CollectionDir is where Collection writes under its out, which then serves as ANSIBLE_COLLECTIONS_PATH.
const CollectionDir = "ansible_collections/nodejoin/openshift"

// collectionSources includes the Go source, so that the action plugin can build for an architecture that it lacks.
var collectionSources = []string{
	"CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md", "docs", "meta", "playbooks", "roles",
	"plugins/action", "plugins/doc_fragments", "plugins/modules", "plugins/plugin_utils",
	"go.mod", "go.sum", "internal", "modules", "pkg", "tools", "tests/sanity",
}

// Collection lays out the collection as ansible-galaxy would install it.
func Collection(root, out string, binaries Binaries) error {
	dir := filepath.Join(out, CollectionDir)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, source := range collectionSources {
		if err := copyTree(filepath.Join(root, source), filepath.Join(dir, source), nil); err != nil {
			return err
		}
	}
	if err := placeBinaries(filepath.Join(dir, "plugins", "bin"), binaries, 0o644); err != nil {
		return err
	}
	if err := compressBinaries(filepath.Join(dir, "plugins", "bin"), binaries); err != nil {
		return err
	}
	return writeManifest(root, dir)
}

// Dropin lays out the folder for Ansible 2.6 to 2.9. It needs the amd64 binary.
func Dropin(root, dir string, binaries Binaries) error {
	if binaries["amd64"] == "" {
		return errors.New("the drop-in needs the amd64 binary")
	}
	// The drop-in's plugin goes by its modules' names only, so the task that only names it gets one of those.
	shortNames := strings.NewReplacer("nodejoin.openshift.nodejoin:", "node_name_facts:",
		"nodejoin.openshift.", "", "ansible.builtin.", "")
	err := errors.Join(
		os.RemoveAll(dir),
		copyTree(filepath.Join(root, "playbooks"), dir, shortNames),
		// It would also stand in for the default output of openshift-ansible's playbooks.
		os.RemoveAll(filepath.Join(dir, "callback_plugins")),
		copyTree(filepath.Join(root, "roles", "job"), filepath.Join(dir, "roles", "job"), shortNames),
		copyTree(filepath.Join(root, "dropin"), dir, nil),
		copyTree(filepath.Join(root, "plugins", "plugin_utils"), filepath.Join(dir, "plugin_utils"), nil),
		copyTree(filepath.Join(root, "LICENSE"), filepath.Join(dir, "LICENSE"), nil),
		placeBinaries(filepath.Join(dir, "bin"), binaries, 0o755),
		os.MkdirAll(filepath.Join(dir, "library"), 0o755),
	)
	if err != nil {
		return err
	}
	stubs, err := fs.Glob(os.DirFS(filepath.Join(root, "plugins", "modules")), "*.py")
	for _, stub := range stubs {
		err = errors.Join(err,
			os.Link(filepath.Join(dir, "bin", binaryPrefix+"amd64"), filepath.Join(dir, "library", strings.TrimSuffix(stub, ".py"))),
			copyTree(filepath.Join(root, "plugins", "action", "nodejoin.py"), filepath.Join(dir, "action_plugins", stub), nil))
	}
	return err
}

func placeBinaries(dir string, binaries Binaries, mode fs.FileMode) error {
	for arch, path := range binaries {
		data, err := os.ReadFile(path)
		if err == nil {
			err = writeFile(filepath.Join(dir, binaryPrefix+arch), data, mode)
		}
		if err != nil {
			return err
		}
	}
	return WriteIndex(dir)
}

// copyTree copies a file or a folder, less its tests and caches, through edit if that is not nil.
func copyTree(from, to string, edit *strings.Replacer) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		unwanted := name == "testdata" || name == "__pycache__" || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "_test.go")
		if unwanted && entry.IsDir() {
			return filepath.SkipDir
		}
		if unwanted || entry.IsDir() {
			return nil
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if edit != nil {
			data = []byte(edit.Replace(string(data)))
		}
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!/bin/sh")) {
			mode = 0o755
		}
		return writeFile(filepath.Join(to, strings.TrimPrefix(path, from)), data, mode)
	})
}

// writeFile sets the mode whatever the umask is.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, data, mode), os.Chmod(path, mode))
}
