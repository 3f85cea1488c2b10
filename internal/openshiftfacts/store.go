package openshiftfacts

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"nodejoin/internal/atomicfile"
	"nodejoin/internal/finding"
	"nodejoin/internal/textfile"
)

const maxFileBytes = 16 << 20

// change is the file's next content.
type change struct {
	facts dict
	// lost names what a migration took out.
	lost []string
}

type saved struct {
	changed  bool
	before   dict
	warnings warnings
}

// storedFile is the file as it was read. Its facts are empty if it is missing, unreadable or corrupt.
type storedFile struct {
	raw                 []byte
	facts               dict
	unreadable, corrupt error
}

func load(path string) storedFile {
	file := storedFile{facts: dict{}}
	switch file.raw, file.unreadable = readBounded(path); {
	case errors.Is(file.unreadable, fs.ErrNotExist):
		file.unreadable = nil
	case file.unreadable == nil:
		if facts, err := decode(file.raw); err != nil {
			file.corrupt = err
		} else {
			file.facts = facts
		}
	}
	return file
}

func readBounded(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errors.New("it is not a regular file"), err)
	}
	raw, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(raw) > maxFileBytes {
		return nil, errTooLarge
	}
	return raw, err
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)

func decode(raw []byte) (dict, error) {
	data, err := textfile.Decode(raw)
	if err != nil {
		return nil, err
	}
	value, err := textfile.JSON(data)
	if err != nil {
		return nil, err
	}
	facts, ok := value.(dict)
	if !ok {
		return nil, errors.New("it is not an object")
	}
	return facts, nil
}

// encode refuses facts that load would not read back.
func encode(facts dict) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(facts); err != nil {
		return nil, err
	}
	if out.Len() > maxFileBytes {
		return nil, errTooLarge
	}
	_, err := decode(out.Bytes())
	return out.Bytes(), err
}

// save replaces the stored facts with what edit makes of them. It takes the lock, and calls edit
// a second time, only if there is something to change, so that reading needs no right to write.
func save(ctx context.Context, path string, attrs attributes, checkMode bool, edit func(dict) (change, error)) (saved, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	result, err := saveOnce(path, attrs, true, edit)
	if err != nil || checkMode || !result.changed {
		return result, err
	}
	unlock, err := atomicfile.Lock(ctx, filepath.Dir(path), lockTimeout)
	if err != nil {
		return saved{}, fmt.Errorf("cannot write %s: %w", Path, err)
	}
	defer unlock()
	return saveOnce(path, attrs, false, edit)
}

func saveOnce(path string, attrs attributes, dryRun bool, edit func(dict) (change, error)) (saved, error) {
	file := load(path)
	next, err := edit(file.facts)
	if err != nil {
		return saved{warnings: file.warnings(change{}, "", dryRun)}, err
	}
	result := saved{before: file.facts}
	rewrite := !equal(next.facts, file.facts)
	backup := ""
	if rewrite && (file.corrupt != nil || len(next.lost) > 0) {
		// Named by content, so that reruns do not pile up copies. Ansible would load a name that ends in .fact.
		backup = fmt.Sprintf("%s.%.4x.bak", path, sha256.Sum256(file.raw))
	}
	switch {
	case !rewrite:
		result.changed, err = attrs.apply(path, dryRun)
	case file.unreadable != nil:
		err = fmt.Errorf("it cannot be read, and what it holds would be lost: %w", file.unreadable)
	default:
		var data []byte
		if data, err = encode(next.facts); err == nil && !dryRun {
			err = replaceWithBackup(path, data, attrs, backup, file.raw)
		}
		if result.changed = err == nil; result.changed && !dryRun {
			_, err = attrs.applyFlags(path, false)
		}
	}
	if err != nil {
		return result, fmt.Errorf("cannot write %s: %w", Path, err)
	}
	result.warnings = file.warnings(next, backup, dryRun)
	return result, nil
}

func (f storedFile) warnings(next change, backup string, dryRun bool) (warn warnings) {
	kept := "The old file is kept as " + backup
	if dryRun {
		kept = "The old file would be kept as " + backup
	}
	switch {
	case f.unreadable != nil:
		warn.addf("%s counts as empty, as it cannot be read: %v.", Path, f.unreadable)
	case f.corrupt != nil && backup == "":
		warn.addf("%s counts as empty, as it is not valid JSON: %v. Repair it, or it will be backed up and replaced.", Path, f.corrupt)
	case f.corrupt != nil:
		warn.addf("%s is replaced, as it is not valid JSON: %v. %s.", Path, f.corrupt, kept)
	case backup != "":
		warn.addf("%s loses what openshift-ansible no longer stores: %s. %s.", Path, finding.List(next.lost), kept)
	}
	return warn
}
