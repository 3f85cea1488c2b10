package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodejoin/internal/action/retire"
	"nodejoin/internal/change/lease"
	"nodejoin/internal/change/rollout"
	"nodejoin/internal/check/cluster"
	"nodejoin/internal/diagnosis"
	"nodejoin/internal/facts"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/inventory"
	"nodejoin/internal/kube"
	"nodejoin/pkg/ansible"
)

// controller is what the playbooks call the machine that runs Ansible.
const controller = "nodejoin-controller"

// fleetOptions are shared by the modules that a playbook runs once, on what its tasks returned on every host.
type fleetOptions struct {
	hosts, run, checked any
	connection          connectionOptions
}

func (o *fleetOptions) declare(s *ansible.Spec) { o.declareAs(s, "hosts").Required() }

// declareAs returns the option that holds the hosts.
func (o *fleetOptions) declareAs(s *ansible.Spec, name string) *ansible.Option {
	s.Raw(&o.run, "run", "The rest of the inventory, and what its masters have said of their cluster.").Private()
	s.Raw(&o.checked, "checked", "The action plugin's answer to `holder_pid`.").Private()
	return s.Raw(&o.hosts, name, "For each host, its `name`, and as `results` what its tasks returned, oldest first.").Private()
}

// carriedRun is what plugins/plugin_utils/carried.py says of the run.
type carriedRun struct {
	// Active holds the hosts that are still in the play.
	Active, Masters []string
	LeftOut         json.RawMessage `json:"left_out"`
	Settings        inventory.Variables
	// APIHosts may talk to the API, and APIHost is where this task runs.
	APIHosts []string `json:"api_hosts"`
	APIHost  string   `json:"api_host"`
	Asked    []carried
	// Found holds the findings of an earlier task that ran once, and Failure its message if it failed.
	Found   json.RawMessage
	Failure string
	Sources []string
	Dropin  string
	Holder  *lease.Holder
	// Rollout is the last state that a rollout has reached.
	Rollout json.RawMessage
}

// fleet is the hosts' side of a snapshot, with what their variables say of the cluster.
type fleet struct {
	diagnosis.Snapshot
	task       *ansible.Task
	connection *connectionOptions
	settings   inventory.Cluster
	carried    []carriedHost
	run        carriedRun
	checked    lease.Checked
	// rollout is nil unless one has begun.
	rollout *rollout.State
	// retired is nil for any other job.
	retired []retire.Summary
	// noTalker says why no host talks to the API.
	noTalker string
}

// read returns a fleet even with an error, so that the Lease can be released.
func (o *fleetOptions) read(task *ansible.Task, job diagnosis.Job) (*fleet, error) {
	f := &fleet{task: task, connection: &o.connection, Snapshot: diagnosis.Snapshot{
		Format: diagnosis.Format, Version: diagnosis.Version, Writer: version, Job: job, Taken: time.Now().UTC().Truncate(time.Second),
	}}
	err := cmp.Or(decodeOption("hosts", o.hosts, &f.carried), decodeOption("run", o.run, &f.run), decodeOption("checked", o.checked, &f.checked))
	if err != nil {
		return f, err
	}
	if len(f.carried) == 0 || len(f.carried) > diagnosis.MaxHosts {
		return f, fmt.Errorf("option hosts: it holds %d hosts, and must hold from 1 to %d", len(f.carried), diagnosis.MaxHosts)
	}
	played := f.readHosts()
	leftOut, err := f.readLeftOut()
	// The steps of a rollout get no host's variables.
	if len(played) == 0 {
		played, leftOut = []inventory.Variables{f.run.Settings}, nil
	}
	if err == nil {
		f.settings, err = inventory.ReadCluster(played, leftOut...)
	}
	err = cmp.Or(err, f.readCluster(), f.readFound(), f.readRollout())
	f.Settings = diagnosis.Settings{
		FailOn: f.settings.FailOn, Known: f.settings.Known, Sources: f.run.Sources, Dropin: f.run.Dropin, WarnDays: f.settings.WarnDays,
	}
	// Only the drop-in runs under the same Ansible as openshift-ansible will.
	if job == diagnosis.Preflight && f.run.Dropin != "" {
		f.Settings.Installer = cluster.Installer{Release: f.settings.InstallerRelease, Ansible: task.AnsibleVersion}
	}
	return f, err
}

func (f *fleet) readHosts() (variables []inventory.Variables) {
	active := map[string]bool{}
	for _, name := range f.run.Active {
		active[name] = true
	}
	for _, item := range f.carried {
		h := item.host(f.run.Active == nil || active[item.Name])
		if f.Hosts = append(f.Hosts, h); h.Variables != nil {
			variables = append(variables, h.Variables)
		}
		warnOfUnknownIDs(f.task, h.Ignore)
	}
	return variables
}

func (f *fleet) readLeftOut() (variables []inventory.Variables, err error) {
	var listed []struct {
		diagnosis.Listed
		Variables inventory.Variables
	}
	err = decodeOption("run", f.run.LeftOut, &listed)
	for _, h := range listed {
		h.Claims = h.Variables.Claims()
		f.LeftOut, variables = append(f.LeftOut, h.Listed), append(variables, h.Variables)
		// Whether a master can resolve and reach the nodes is a part of preflight's verdict.
		if f.Job == diagnosis.Preflight && h.Roles.Has(facts.Master) {
			f.Hosts = append(f.Hosts, diagnosis.Host{Host: inventory.Host{Name: h.Name, Roles: h.Roles}, LeftOut: true})
		}
	}
	return variables, err
}

// readCluster takes the connection from the very settings with which the hosts were asked.
func (f *fleet) readCluster() error {
	asked, err := f.run.Settings.Cluster()
	f.settings.Connection, f.settings.CAHash = asked.Connection, cmp.Or(f.settings.CAHash, asked.CAHash)
	f.Cluster, f.noTalker = &diagnosis.ClusterLook{Pin: pinOf(f.settings)}, "Ansible can reach no master"
	for _, result := range f.run.Asked {
		name := fmt.Sprint(result.Item)
		a := diagnosis.Asked{Host: name, Master: slices.Contains(f.run.Masters, name)}
		if name == controller {
			a.Host = ""
		}
		if result.Skipped && !result.Lost {
			a.Lost = "it was lost earlier in the run"
		} else if result.Snapshot == nil || decodeGathered(result.Snapshot, &a.Answer) != nil {
			a.Lost, a.Answer = result.reason(), diagnosis.Answer{}
		}
		if mayTalk := slices.Contains(f.run.APIHosts, name); mayTalk && a.Lost == "" {
			a.Talks = name == f.run.APIHost
		} else if mayTalk && (!result.Skipped || result.Lost) {
			f.noTalker = fmt.Sprintf("%s did not answer: %s", cmp.Or(a.Host, "the controller"), a.Lost)
		}
		f.Cluster.Asked = append(f.Cluster.Asked, a)
	}
	return err
}

func pinOf(settings inventory.Cluster) diagnosis.Pin {
	return diagnosis.Pin{CAHash: settings.CAHash, Kubeconfig: settings.Connection.Kubeconfig != ""}
}

// readFound gives each finding to the hosts that it names, or else to the cluster.
func (f *fleet) readFound() error {
	var found []finding.Finding
	if err := decodeOption("run", f.run.Found, &found); err != nil {
		return err
	}
	byHost := map[string][]finding.Finding{}
	for _, one := range found {
		if len(one.Hosts) == 0 {
			f.Found = append(f.Found, one.Defused())
		}
		for _, name := range one.Hosts {
			byHost[name] = append(byHost[name], one.Defused())
		}
	}
	for i, h := range f.Hosts {
		f.Hosts[i].Found = append(byHost[h.Name], h.Found...)
	}
	if f.run.Failure != "" && finding.Count(f.Found, finding.Error) == 0 {
		f.Found = append(f.Found, diagnosis.StepFailed(f.run.Failure))
	}
	return nil
}

// connect gives a client only for a cluster that the run may talk to. It begins the API's side of the snapshot.
func (f *fleet) connect() (client *kube.Client, err error) {
	f.API = &diagnosis.APILook{}
	talker := f.Cluster.Talker()
	if talker != nil {
		f.API.From = talker.Host
	}
	switch refusal := f.Cluster.Refusal(); {
	case refusal != nil:
		err = errors.New(refusal.Sentence())
	case finding.Count(f.Found, finding.Error) > 0:
		err = errors.New(finding.Rank(f.Found)[0].Summary)
	case talker == nil:
		err = errors.New(f.noTalker)
	case talker.NoCredential != "":
		err = errors.New(talker.NoCredential)
	default:
		client, err = f.connection.connectFor(f.task, f.settings, talker.Master)
	}
	// A balancer may lead to an API server whose member of etcd is leaving, or has not come to work.
	unsettled := f.Job == diagnosis.Retire || slices.ContainsFunc(f.Cluster.Asked, func(a diagnosis.Asked) bool { return a.MidJoin })
	chosen := f.settings.Connection.Kubeconfig+f.settings.Connection.Context != ""
	if err == nil && unsettled && f.Job != diagnosis.Diagnose && !chosen && talker.IsOwnMaster() && !talker.OwnDown {
		if own, ownErr := kube.ConnectOwn(connector(f.task), ""); ownErr == nil {
			client = own
		}
	}
	f.API.NotAsked = host.FailureOf(err).Text
	return client, err
}

// finish adds to a result what the playbook saves on the controller.
func (f *fleet) finish(result *ansible.Result, v diagnosis.Verdict) error {
	result.Failed, result.Display, result.Values["failures"] = false, display(v.Report), v.Failures
	report := map[string]any{"passed": v.Passed(), "cluster": v.Cluster, "hosts": v.Rows, "left_out": v.LeftOut, "findings": v.Findings}
	if v.Certificates != nil {
		report["certificates"] = v.Certificates
	}
	if f.Repairs != nil {
		report["repairs"] = f.Repairs.Summaries()
	}
	if f.retired != nil {
		report["retired"] = f.retired
	}
	var reportErr, snapshotErr error
	result.Values["verdict"], reportErr = diagnosis.Encode(report)
	if f.settings.KeepsSnapshot {
		result.Values["snapshot"], snapshotErr = diagnosis.Encode(f.Snapshot)
	}
	return cmp.Or(reportErr, snapshotErr)
}
