package main

import (
	"context"
	"slices"
	"strings"

	"nodejoin/internal/diagnosis"
	"nodejoin/pkg/ansible"
)

var explainSnapshot = ansible.Module{
	Name:    "explain",
	Since:   since11,
	Summary: "Print the report of a saved snapshot",
	Description: []string{
		"Judges a file that `diagnose` or `preflight` saved under `nodejoin_snapshot_file`. It reads nothing else, so it works " +
			"anywhere and offline. By hand it is `nodejoin explain FILE`, and `--json` gives the report as data.",
		"It fails if the run that saved the file did.",
	},
	Examples: `- name: Say again what a run found
  nodejoin.openshift.explain:
    file: /var/tmp/cluster.json
  failed_when: false
`,
	Returns: append(slices.Clone(verdictReturns), ansible.Return{
		Name: "renamed", Type: "dict", When: "with anonymize", Since: since20,
		Doc: "The name of each host and Node in the copy, by its real one. It is stored nowhere.",
	}),
	CheckMode: "Runs as usual, but writes no copy.",
	Declare: func(s *ansible.Spec) ansible.Run {
		var file, anonymous string
		s.Path(&file, "file", "The snapshot, on the host that runs the task.").Required()
		s.Path(&anonymous, "anonymize", "Where to write a copy of the snapshot with other names and addresses. Nothing is written unless "+
			"the copy gives the same findings. The result is then the copy's, and no finding fails the task. By hand it is `--anonymize OUT`.").
			Since(since20)
		return func(ctx context.Context, task *ansible.Task) (ansible.Result, error) {
			snapshot, err := diagnosis.Read(file)
			if err != nil {
				return ansible.Result{}, err
			}
			if anonymous != "" {
				return writeAnonymous(ctx, task, snapshot, file, anonymous)
			}
			verdict := diagnosis.Judge(snapshot)
			result := verdictResult(verdict)
			result.Display = display(verdict.Report)
			return result, nil
		}
	},
}

// withFileOption lets `nodejoin explain FILE --anonymize OUT` stand for `nodejoin explain file=FILE anonymize=OUT`.
func withFileOption(argv []string) []string {
	isWord := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	module := 1 + slices.IndexFunc(argv[1:], isWord)
	if module == 0 || argv[module] != explainSnapshot.Name {
		return argv
	}
	words, hasFile := slices.Clone(argv[:module+1]), false
	for i := module + 1; i < len(argv); i++ {
		word := argv[i]
		switch {
		// With no OUT the flag is left to be refused, since an empty option counts as none.
		case word == "--anonymize" && i+1 < len(argv) && argv[i+1] != "" && isWord(argv[i+1]):
			i++
			word = "anonymize=" + argv[i]
		case strings.HasPrefix(word, "--anonymize=") && word != "--anonymize=", strings.HasPrefix(word, "anonymize="):
			word = strings.TrimPrefix(word, "--")
		case isWord(word) && !hasFile:
			word, hasFile = "file="+strings.TrimPrefix(word, "file="), true
		}
		words = append(words, word)
	}
	return words
}
