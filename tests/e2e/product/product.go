// Package product lays out the collection and the drop-in, as `make dist` does, for tests and programs in the lab.
//
//	run := product.Collection(t, "2.20").Playbook(t, inventory, "nodejoin.openshift.join")
//	run := lab.NewAnsible(t, "2.6").Playbook(t, inventory, product.Dropin(t)+"/join.yml")
//
// Both hold the modules that have a stub in plugins/modules. `make docs` writes the stubs, and also settles a merge
// conflict in a generated file.
package product

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"nodejoin/tests/lab"
	"nodejoin/tools/pack"
)

var (
	once    sync.Once
	dir     string
	failure error
)

// layOut works once a process. The lab's temporary folder vanishes with it.
func layOut(t lab.T) string {
	t.Helper()
	binaries := pack.Binaries{runtime.GOARCH: lab.Binary(t)}
	once.Do(func() {
		if dir, failure = os.MkdirTemp("", "product"); failure != nil {
			return
		}
		if failure = pack.Collection(lab.Repository(), dir, binaries); failure == nil {
			failure = pack.Dropin(lab.Repository(), filepath.Join(dir, "dropin"), binaries)
		}
	})
	if failure != nil {
		t.Fatalf("laying out the product: %v", failure)
	}
	return dir
}

// Collection returns a version of Ansible, from "2.14" to "newest", that has the collection.
func Collection(t lab.T, version string) *lab.Ansible {
	t.Helper()
	ansible := lab.NewAnsible(t, version)
	ansible.Env = append(ansible.Env, "ANSIBLE_COLLECTIONS_PATH="+layOut(t))
	return ansible
}

// CollectionDir returns the collection's own folder. Tests share it, so copy it before changing it.
func CollectionDir(t lab.T) string {
	t.Helper()
	return filepath.Join(layOut(t), pack.CollectionDir)
}

// Dropin returns the drop-in's folder, which tests share too.
func Dropin(t lab.T) string {
	t.Helper()
	return filepath.Join(layOut(t), "dropin")
}

// Playbook runs the collection's playbook, or the drop-in's on an Ansible that is too old for the collection.
func Playbook(t lab.T, version string, inventory lab.Inventory, name string, args ...string) lab.AnsibleRun {
	t.Helper()
	if version == "2.6" || version == "2.9" {
		return lab.NewAnsible(t, version).Playbook(t, inventory, append(args, Dropin(t)+"/"+name+".yml")...)
	}
	return Collection(t, version).Playbook(t, inventory, append(args, "nodejoin.openshift."+name)...)
}
