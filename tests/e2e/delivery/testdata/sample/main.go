// Command sample is a module that does whatever the tests of the action plugin need one to do.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"nodejoin/pkg/ansible"
)

func declare(s *ansible.Spec) ansible.Run {
	var (
		inventory map[string]any
		fail      bool
		until     string
		trace     string
		label     string
	)
	s.Dict(&inventory, "inventory", "")
	s.Bool(&fail, "fail", "")
	s.String(&until, "until", "A file to wait for.")
	s.String(&trace, "trace", "A file that gets a line when the module starts, and one if its context ends.")
	s.String(&label, "label", "")
	record := func(event string) {
		if file, err := os.OpenFile(trace, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err == nil {
			fmt.Fprintln(file, event, label)
			file.Close()
		}
	}
	return func(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
		record("started")
		task.Logf("waiting for %s", label)
		for ; until != ""; time.Sleep(20 * time.Millisecond) {
			if _, err := os.Stat(until); err == nil {
				record("finished")
				break
			}
			if ctx.Err() != nil {
				record("ended")
				return ansible.Result{}, ctx.Err()
			}
		}
		return ansible.Result{
			Failed: fail,
			Facts:  map[string]any{"nodejoin_rejoin": true, "nodejoin_version": "sample"},
			Values: map[string]any{"got": inventory, "inventory": "forged", "text": "{{ 6 * 7 }}", "add_host": map[string]any{"host_name": "intruder"}},
			Display: []ansible.Line{
				{Text: "report of " + label},
				{Tone: "error", Text: `  "é" \ {{ 6 * 7 }}`},
				{Tone: "ok", Text: "a\x1b[2Jb\nc\u202e"},
			},
		}, nil
	}
}

func main() {
	program := ansible.Program{Name: "sample", Modules: []ansible.Module{{Name: "sample", Declare: declare}}}
	os.Exit(program.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
