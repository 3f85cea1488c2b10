package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"nodejoin/tests/e2e/product"
	"nodejoin/tests/lab"
)

// approveTask has the shape of openshift-ansible 3.11's, retries included.
const approveTask = `
- hosts: all
  gather_facts: false
  tasks:
    - oc_csr_approve: {oc_bin: "{{ oc_bin }}", oc_conf: "{{ oc_conf }}", node_list: "{{ node_list }}"}
      register: approval
      retries: 30
      until: approval is succeeded
`

// ocShim gives kubectl the two spellings in which oc 3.11 differs from it.
const ocShim = `#!/bin/sh
config=${1#--config=}; shift
[ "$1" = adm ] && shift
exec '%s' --kubeconfig="$config" "$@"
`

func upstreamApprover() string {
	return filepath.Join(*upstream, "roles", "lib_openshift", "library", "oc_csr_approve.py")
}

// An approver is one implementation of oc_csr_approve.
type approver struct {
	library string
	// command runs it with no ansible-playbook.
	command func(t lab.T, args lab.Object) *exec.Cmd
	user    lab.Identity
}

// approvers returns ours, and then upstream's if there is a checkout.
func approvers(t lab.T) []approver {
	library := filepath.Join(product.Dropin(t), "library")
	all := []approver{{
		library: library, user: lab.User("ours", "system:masters"),
		command: func(t lab.T, args lab.Object) *exec.Cmd {
			return exec.Command(filepath.Join(library, "oc_csr_approve"), save(t, "args", args.String(), 0o600))
		},
	}}
	if *upstream == "" {
		return all
	}
	return append(all, approver{
		library: filepath.Dir(upstreamApprover()), user: lab.User("upstream", "system:masters"),
		command: func(t lab.T, args lab.Object) *exec.Cmd {
			wrapped := lab.Object{"ANSIBLE_MODULE_ARGS": args}
			return lab.NewAnsible(t, "2.9").Command(t, "python", "-B", upstreamApprover(), save(t, "args", wrapped.String(), 0o600))
		},
	})
}

func (a approver) arguments(t lab.T, cluster *lab.Cluster, nodes []string) lab.Object {
	oc := save(t, "oc", fmt.Sprintf(ocShim, lab.Tool(t, "kubernetes-1.9", "kubectl")), 0o700)
	return lab.Object{"oc_bin": oc, "oc_conf": cluster.Kubeconfig(t, a.user), "node_list": nodes}
}

// throughAnsible returns the seconds that the playbook took, and how often it retried.
func (a approver) throughAnsible(t lab.T, args lab.Object) (elapsed float64, retries int) {
	ansible := lab.NewAnsible(t, "2.9")
	words := []string{
		"-i", "localhost,", "-c", "local", "-M", a.library, "-e", "@" + save(t, "vars.json", args.String(), 0o600),
		"-e", "ansible_python_interpreter=" + lab.Tool(t, "ansible-2.9", "python"), save(t, "approve.yml", approveTask, 0o600),
	}
	var run lab.AnsibleRun
	elapsed = seconds(func() { run = ansible.Run(t, "ansible-playbook", words...) })
	if run.Code != 0 {
		t.Fatalf("bench: the approval failed:\n%.4000s", run.Output)
	}
	return elapsed, strings.Count(run.Output, "RETRYING")
}

// bare returns the seconds that the module's process took, and its output.
func (a approver) bare(t lab.T, args lab.Object, wantFailure bool) (elapsed float64, output []byte) {
	cmd := a.command(t, args)
	cmd.Stderr = os.Stderr
	elapsed = seconds(func() { output, _ = cmd.Output() })
	var result lab.Object
	if err := json.Unmarshal(output, &result); err != nil || result.Bool("failed") != wantFailure {
		t.Fatalf("bench: unexpected result: %.2000s", output)
	}
	return elapsed, output
}
