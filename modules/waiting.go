package main

import (
	"strings"

	"nodejoin/internal/finding"
	"nodejoin/internal/kube"
	"nodejoin/internal/wait"
	"nodejoin/pkg/ansible"
)

const looksOnce = "Looks once, as with `timeout: 0`."

var reportReturn = ansible.Return{Name: "report", Type: "list", Doc: "The result as lines of text."}

// begin logs what the task is about to wait for.
func (o *waitOptions) begin(task *ansible.Task, what string) wait.Config {
	config := wait.Config{Timeout: o.timeout(), FailFast: o.failFast}
	if task.CheckMode || config.Timeout == 0 {
		return wait.Config{}
	}
	task.Logf("waiting for %s, for at most %d s", finding.Printable(what), o.seconds)
	config.Progress = func(line string) { task.Logf("%s", line) }
	return config
}

// waited is the result of a wait, with its states under key.
func waited(outcome wait.Outcome, key string) ansible.Result {
	result := explain(outcome.Findings, outcome.Failed, outcome.Summary)
	if outcome.Failed {
		result.Msg = strings.TrimSpace(eachCause(outcome.Findings) + "\n" + outcome.Summary)
	}
	result.Values[key], result.Values["report"] = outcome.States, result.Text
	return result
}

// connector is connect, for a package that makes its own connections.
func connector(task *ansible.Task) func(kube.Options) (*kube.Client, error) {
	return func(options kube.Options) (*kube.Client, error) { return connect(task, options) }
}
