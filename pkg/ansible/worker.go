package ansible

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

// maxWorkerDepth allows for the shells and the sudo that stand between Ansible's worker and a module.
const maxWorkerDepth = 10

// watchLocalWorker returns a function that says whether Ansible's main process has died under the worker that runs this
// module on a local connection. Such a worker lives on and keeps reading, unless the action plugin is there to end it.
func watchLocalWorker() (orphaned func() bool) {
	pid := os.Getppid()
	name, parent := process(pid)
	for depth := 0; depth < maxWorkerDepth && parent != 0; depth++ {
		parentName, grandparent := process(parent)
		// A worker is a fork of the main process, so the two have one name.
		if strings.HasPrefix(name, "ansible") && name == parentName {
			return func() bool {
				_, now := process(pid)
				return now != 0 && now != parent
			}
		}
		pid, name, parent = parent, parentName, grandparent
	}
	return func() bool { return false }
}

// process returns a process's name and its parent's id, or zero values if they cannot be read.
func process(pid int) (name string, parent int) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if err != nil || start < 0 || end < start {
		return "", 0
	}
	var state string
	if _, err := fmt.Sscan(string(stat[end+1:]), &state, &parent); err != nil {
		return "", 0
	}
	return string(stat[start+1 : end]), parent
}
