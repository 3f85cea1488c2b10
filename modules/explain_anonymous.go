package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"nodejoin/internal/anonymize"
	"nodejoin/internal/atomicfile"
	"nodejoin/internal/diagnosis"
	"nodejoin/internal/report"
	"nodejoin/pkg/ansible"
)

// writeAnonymous writes the whole copy or nothing.
func writeAnonymous(ctx context.Context, task *ansible.Task, snapshot diagnosis.Snapshot, from, to string) (ansible.Result, error) {
	if existing, err := os.Lstat(to); err == nil {
		if original, err := os.Stat(from); err == nil && os.SameFile(original, existing) {
			return ansible.Result{}, fmt.Errorf("%s is the snapshot itself; give the copy another name", to)
		} else if !existing.Mode().IsRegular() {
			return ansible.Result{}, fmt.Errorf("%s is no plain file; give the copy another name", to)
		} else if _, err := diagnosis.Read(to); err != nil && existing.Size() > 0 {
			return ansible.Result{}, fmt.Errorf("%s exists and is no snapshot; give the copy another name", to)
		}
	}
	var key anonymize.Key
	_, _ = rand.Read(key[:])
	copied, err := diagnosis.Anonymize(snapshot, key)
	if err != nil {
		return ansible.Result{}, fmt.Errorf("cannot anonymize %s, so nothing was written: %w", from, err)
	}
	done := "Would write " + to
	if !task.CheckMode {
		if err := writePrivate(ctx, to, copied.Text); err != nil {
			return ansible.Result{}, fmt.Errorf("cannot write %s: %w", to, err)
		}
		done = "Wrote " + to
	}
	result := verdictResult(copied.Verdict)
	result.Failed, result.Changed, result.Msg = false, true, done+", which gives the same findings."
	result.Values["renamed"] = copied.Hosts
	lines := append(copied.Verdict.Report, report.Line{}, report.Line{Text: result.Msg + " Only this list links its hosts and Nodes to yours:"})
	result.Display = display(append(lines, renamedHosts(copied.Hosts)...))
	return result, nil
}

func writePrivate(ctx context.Context, path, text string) error {
	unlock, err := atomicfile.Lock(ctx, filepath.Dir(path), time.Minute)
	if err != nil {
		return err
	}
	defer unlock()
	return atomicfile.Replace(path, []byte(text), "", atomicfile.Mode(0o600))
}

func renamedHosts(renamed map[string]string) (lines []report.Line) {
	for _, name := range slices.Sorted(maps.Keys(renamed)) {
		line := report.Line{Text: "  " + name + " is " + renamed[name]}
		if renamed[name] == name {
			line = report.Line{Tone: report.Warning, Text: "  " + name + " keeps its name, which is the same at many sites"}
		}
		lines = append(lines, line)
	}
	return lines
}
