package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"nodejoin/internal/change/lease"
	"nodejoin/internal/diagnosis"
	"nodejoin/pkg/ansible"
)

// typedRepair is roles/job/tasks/repair.yml for one host, with the same two steps in the same order.
type typedRepair struct {
	*ownHost
	// holder is nil where the host has no credential that could write the Lease.
	holder *lease.Holder
	// last is the latest call of repair_step. resume is the state that it has returned, and wave the result of the order since.
	last   *repairing
	resume any
	wave   carried
	// changes are those of every order so far.
	changes []string
}

func (o *ownHost) repair(ctx context.Context) (result ansible.Result, err error) {
	t := &typedRepair{ownHost: o}
	if !o.byHand.NoAdmin {
		t.holder = new(o.thisRun())
	}
	for err == nil && result.Values["resume"] != "" {
		result, err = t.round(ctx)
	}
	if err = cmp.Or(err, ctx.Err()); t.last != nil && (err != nil || t.last.state.Holds) {
		t.last.release(ctx)
	}
	if err != nil {
		return result, t.cutShort(err)
	}
	result.Diff = changed(t.changes, "").Diff
	return result, nil
}

// cutShort says what has become of the host, where no report will.
func (t *typedRepair) cutShort(err error) error {
	sentences := []string{"Repair has changed nothing."}
	if len(t.changes) > 0 && !t.task.CheckMode {
		sentences = []string{"Repair has made these changes: " + strings.Join(t.changes, "; ") + ". Run it again to see what is left."}
	}
	if !errors.Is(err, context.Canceled) {
		sentences = slices.Insert(sentences, 0, strings.TrimSuffix(err.Error(), ".")+".")
	}
	return errors.New(strings.Join(sentences, " "))
}

func (t *typedRepair) round(ctx context.Context) (ansible.Result, error) {
	f, err := t.look(ctx, diagnosis.Diagnose)
	if err != nil {
		return ansible.Result{}, err
	}
	f.ByHand.AskWhetherClockIsSynced(ctx, t.machine)
	result, err := t.step(ctx, f, false)
	waves, _ := result.Values["waves"].(int)
	for i := 0; i < waves && err == nil; i++ {
		if i > 0 {
			result, err = t.step(ctx, f, true)
		}
		orders, _ := result.Values["orders"].(map[string]string)
		if order, has := orders[t.host.Name]; has && err == nil && ctx.Err() == nil {
			err = t.apply(ctx, order)
		}
	}
	return result, cmp.Or(err, ctx.Err())
}

// step also does the action plugin's part: it says whether an earlier run on this host, which holds the Lease, has ended.
func (t *typedRepair) step(ctx context.Context, look *fleet, wave bool) (ansible.Result, error) {
	for began, checked := time.Now(), (lease.Checked{}); ; {
		f := *look
		f.run.Holder, f.checked, f.carried = t.holder, checked, []carriedHost{{Name: t.host.Name, Wave: t.wave}}
		t.last = &repairing{fleet: &f, machine: t.machine}
		result, err := t.last.step(ctx, [2]any{t.resume}, wave)
		pid, asks := result.Values["holder_pid"].(int)
		if !asks || err != nil {
			t.resume, t.wave = result.Values["resume"], carried{}
			return result, err
		}
		checked = lease.Checked{PID: pid, Ended: pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH), Waited: time.Since(began).Seconds()}
	}
}

func (t *typedRepair) apply(ctx context.Context, order string) error {
	if t.holder == nil && !t.task.CheckMode && len(t.changes) == 0 {
		t.task.Logf("This host has no credential that may write the Lease kube-system/nodejoin, so nothing keeps a playbook from overlapping this run.")
	}
	result, err := carryOut(ctx, t.task, t.machine, order, t.host.Variables)
	changes, _ := result.Values["changes"].([]string)
	t.wave, t.changes = carried{Repaired: jsonText(result.Values["repaired"])}, append(t.changes, changes...)
	return err
}

// thisRun names the run in the Lease. Two runs have one Controller only if they see the same process ids.
func (o *ownHost) thisRun() lease.Holder {
	processes, _ := os.Readlink(o.machine.Path("/proc/self/ns/pid"))
	sum := sha256.Sum256(fmt.Append(nil, o.host.Name, o.machine.Text("/proc/sys/kernel/random/boot_id"), processes))
	return lease.Holder{
		Controller: fmt.Sprintf("%x", sum[:16]), PID: os.Getpid(), User: cmp.Or(os.Getenv("SUDO_USER"), "root") + "@" + o.host.Name,
		Playbook: "nodejoin repair", Started: time.Now().UTC().Truncate(time.Second),
	}
}
