//go:build machines

// Package machines_test runs the product over ssh against real kubeadm clusters. See package tests/lab/machines.
package machines_test

import (
	"os"
	"testing"

	"nodejoin/tests/lab"
	"nodejoin/tests/lab/machines"
)

func TestMain(m *testing.M) { machines.Main(pipelined{suite{m}}) }

// pipelined spares each task four of its five ssh calls.
type pipelined struct{ suite }

func (p pipelined) Run() int {
	_ = os.Setenv("ANSIBLE_PIPELINING", "true")
	return p.suite.Run()
}

// unpipelined has Ansible's default, under which a module also has a terminal that can hang up.
func unpipelined(ansible *lab.Ansible) *lab.Ansible {
	ansible.Env = append(ansible.Env, "ANSIBLE_PIPELINING=false")
	return ansible
}
