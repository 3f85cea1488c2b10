// Command dist builds the release: run it from the top of the repository, through `make dist`.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nodejoin/tools/pack"
)

// galaxyLimit is the largest collection that Ansible Galaxy takes.
const galaxyLimit = 20_000_000

func main() {
	arches := flag.String("arch", "amd64 arm64 ppc64le s390x", "architectures; the last ones leave the collection if it is too large")
	out := flag.String("out", "dist", "folder to write")
	onlyBinaries := flag.Bool("binaries", false, "write only the binaries and their index, straight into -out")
	flag.Parse()
	if err := run(*out, strings.Fields(*arches), *onlyBinaries); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(out string, arches []string, onlyBinaries bool) error {
	if len(arches) == 0 {
		return errors.New("-arch names no architecture")
	}
	if onlyBinaries {
		_, err := build(out, arches)
		return err
	}
	if !slices.Contains(arches, "amd64") {
		return errors.New("-arch must include amd64, which the drop-in's library/ holds")
	}
	binaries, err := build(filepath.Join(out, "bin"), arches)
	if err != nil {
		return err
	}
	return release(".", out, binaries, arches)
}

func build(dir string, arches []string) (binaries pack.Binaries, err error) {
	binaries = pack.Binaries{}
	for _, arch := range arches {
		if binaries[arch], err = pack.Build(".", dir, arch); err != nil {
			return nil, err
		}
	}
	return binaries, pack.WriteIndex(dir)
}

func release(root, out string, binaries pack.Binaries, arches []string) error {
	version, err := pack.Version(root)
	if err != nil {
		return err
	}
	if err := pack.Dropin(root, filepath.Join(out, "dropin"), binaries); err != nil {
		return err
	}
	dropin, err := pack.Archive(filepath.Join(out, "dropin"), "nodejoin-dropin")
	if err != nil {
		return err
	}
	collection, err := largestCollection(root, filepath.Join(out, "collections"), binaries, arches, galaxyLimit)
	if err != nil {
		return err
	}

	files := map[string][]byte{"nodejoin-openshift-" + version + ".tar.gz": collection, "nodejoin-dropin-" + version + ".tar.gz": dropin}
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(out, name), data, 0o644))
	}
	for _, path := range binaries {
		data, readErr := os.ReadFile(path)
		files["bin/"+filepath.Base(path)], err = data, errors.Join(err, readErr)
	}
	var sums strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(files[name]), name)
		fmt.Printf("%5.1f MB  %s\n", float64(len(files[name]))/1e6, filepath.Join(out, name))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(sums.String()), 0o644))
}

func largestCollection(root, out string, binaries pack.Binaries, arches []string, limit int) ([]byte, error) {
	binaries = maps.Clone(binaries)
	for _, last := range slices.Backward(arches) {
		if err := pack.Collection(root, out, binaries); err != nil {
			return nil, err
		}
		archive, err := pack.Archive(filepath.Join(out, pack.CollectionDir), "")
		if err != nil || len(archive) < limit {
			return archive, err
		}
		fmt.Printf("The collection has no room for %s; its action plugin builds that one when a host needs it.\n", last)
		delete(binaries, last)
	}
	return nil, errors.New("the collection is too large even with one architecture")
}
