package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodejoin/internal/diagnosis"
	"nodejoin/internal/inventory"
	"nodejoin/internal/kube"
	"nodejoin/internal/logtext"
	"nodejoin/internal/preflight"
	"nodejoin/internal/textfile"
	"nodejoin/pkg/ansible"
)

const maxHosts = 10000

// fleetOptions are shared by the modules that a playbook runs once, on what host_snapshot gathered on every host.
type fleetOptions struct {
	hosts                         any
	active, sources, leftOut      []string
	collectedAt, dropin           string
	apiHost, controllerKubeconfig string
}

func (o *fleetOptions) declare(s *ansible.Spec) {
	s.Raw(&o.hosts, "hosts", "A list with an item for each host of the play: its inventory `name`, and as `results` what `host_snapshot` "+
		"returned there, oldest first.").Required()
	s.Strings(&o.active, "active", "The hosts that are still in the play. What any other gave in an earlier play is not used. By default, all are.")
	s.Strings(&o.leftOut, "left_out", "Masters that the play does not include, to report as not checked.")
	s.String(&o.collectedAt, "collected_at", "The controller's clock after the last host answered, in Unix seconds. By default, this host's.")
	s.Strings(&o.sources, "inventory_sources", "The inventory's paths, for remedies that run a playbook.")
	s.String(&o.dropin, "dropin", "The drop-in's folder, if the playbook is the drop-in's copy.")
	s.String(&o.apiHost, "api_host", "The inventory name of the host that this task runs on. It is empty on the controller.")
	s.String(&o.controllerKubeconfig, "controller_kubeconfig", "The expanded `openshift_kubeconfig_path`, used unless `nodejoin_kubeconfig` is set.")
}

// under puts the inventory's kubeconfig and context over the task's own options and their environment variables.
func (o *connectionOptions) under(inventory kube.Options) kube.Options {
	options := o.options()
	options.Kubeconfig, options.Context = cmp.Or(inventory.Kubeconfig, options.Kubeconfig), cmp.Or(inventory.Context, options.Context)
	return options
}

// carried is a result of host_snapshot, as `register` leaves it.
type carried struct {
	Unreachable bool            `json:"unreachable"`
	Skipped     bool            `json:"skipped"`
	Msg         any             `json:"msg"`
	Snapshot    json.RawMessage `json:"snapshot"`
	// Inventory is put there by the action plugin, on the controller.
	Inventory json.RawMessage `json:"inventory"`
}

type carriedHost struct {
	Name    string    `json:"name"`
	Results []carried `json:"results"`
}

// read returns the hosts' side of a snapshot, and what their variables say of the cluster.
func (o *fleetOptions) read(task *ansible.Task, job diagnosis.Job) (s diagnosis.Snapshot, cluster inventory.Cluster, err error) {
	value, err := structured(o.hosts)
	items, _ := value.([]any)
	var hosts []carriedHost
	if err == nil {
		hosts, err = decodeItems[carriedHost](items, "host_snapshot")
	}
	if err == nil && len(hosts) == 0 {
		err = errors.New("it holds no host, so there is nothing to do")
	}
	if err != nil {
		return s, cluster, fmt.Errorf("option hosts: %w", err)
	}
	collected, err := unixTime("collected_at", o.collectedAt)
	if err != nil {
		return s, cluster, err
	}
	s = diagnosis.Snapshot{Format: diagnosis.Format, Version: diagnosis.Version, Writer: version, Job: job, Taken: time.Now().UTC().Truncate(time.Second)}
	if collected != 0 {
		s.Taken = time.Unix(int64(collected), 0).UTC()
	}
	active := map[string]bool{}
	for _, name := range o.active {
		active[name] = true
	}
	var variables []inventory.Variables
	for _, item := range hosts {
		h := item.host(o.active == nil || active[item.Name])
		if s.Hosts = append(s.Hosts, h); h.Variables != nil {
			variables = append(variables, h.Variables)
		}
		warnOfUnknownIDs(task, h.Ignore)
	}
	for _, name := range o.leftOut {
		s.Hosts = append(s.Hosts, diagnosis.Host{Host: inventory.Host{Name: name, Roles: preflight.Roles{preflight.Master}}, LeftOut: true})
	}
	if cluster, err = inventory.ReadCluster(variables); err != nil {
		return s, cluster, err
	}
	cluster.Connection.Kubeconfig = cmp.Or(cluster.Connection.Kubeconfig, o.controllerKubeconfig)
	s.Settings = diagnosis.Settings{FailOn: "error", Known: cluster.Known, Sources: o.sources, Dropin: o.dropin, WarnDays: cluster.WarnDays}
	if job == diagnosis.Certificates {
		s.Settings.FailOn = cluster.FailOn
	}
	if job == diagnosis.Preflight {
		s.Settings.FailOn = cluster.FailOn
		// Only the drop-in runs under the same Ansible as openshift-ansible will.
		if o.dropin != "" {
			s.Settings.Installer = preflight.Installer{Release: cluster.InstallerRelease, Ansible: task.AnsibleVersion}
		}
	}
	return s, cluster, nil
}

// host stops at the first result that failed, since any after it are left from an earlier play.
func (c carriedHost) host(active bool) diagnosis.Host {
	h := diagnosis.Host{Host: inventory.Host{Name: c.Name}}
	if !active && !slices.ContainsFunc(c.Results, func(r carried) bool { return r.Unreachable }) {
		h.LeftOut = true
		return h
	}
	for i, result := range c.Results {
		var err error
		if i == 0 && result.Inventory != nil {
			if err = decodeCarried(result.Inventory, &h.Variables); err == nil {
				h.Host, err = h.Variables.Host()
				h.Name = c.Name
			}
		}
		var look diagnosis.Look
		switch {
		case result.Unreachable:
			h.Unreachable = logtext.Quote(fmt.Sprint(cmp.Or(result.Msg, any("no reason was given"))), maxReason)
			return h
		case err != nil:
		case result.Snapshot != nil && h.Variables == nil:
			err = errors.New("its result lacks the inventory's variables, which nodejoin's action plugin adds")
		case result.Snapshot != nil:
			err = decodeCarried(result.Snapshot, &look)
		case !result.Skipped && result.Msg != nil:
			err = errors.New(fmt.Sprint(result.Msg))
		}
		if err != nil {
			h.Failure = logtext.Quote(err.Error(), maxReason)
			return h
		}
		h.Look, h.LookedAgain = h.Look.Then(look), h.LookedAgain || i > 0 && look.Node() != nil
	}
	return h
}

const maxReason = 400

// decodeCarried reads JSON that travelled as text, which Ansible before 2.19 may have turned back into data.
func decodeCarried(raw json.RawMessage, into any) error {
	var text string
	if json.Unmarshal(raw, &text) == nil && text != "" {
		raw = json.RawMessage(text)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("what was gathered there cannot be read: %w", err)
	}
	return nil
}

// decodeOption is decodeCarried for an option's value.
func decodeOption(name string, value, into any) error {
	raw, err := json.Marshal(value)
	if err == nil {
		err = decodeCarried(raw, into)
	}
	if err != nil {
		return fmt.Errorf("option %s: %w", name, err)
	}
	return nil
}

// structured undoes a template's `to_json`.
func structured(value any) (any, error) {
	if text, ok := value.(string); ok {
		parsed, err := textfile.JSON([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("wanted a list or JSON text (end the expression with `| list | to_json`): %w", err)
		}
		return parsed, nil
	}
	return value, nil
}

// decodeItems passes over keys that it does not know, as Ansible adds its own to every result.
func decodeItems[T any](items []any, module string) ([]T, error) {
	if len(items) > maxHosts {
		return nil, fmt.Errorf("%d hosts are more than the limit of %d", len(items), maxHosts)
	}
	decoded := make([]T, len(items))
	for i, item := range items {
		data, err := json.Marshal(item)
		if _, isDict := item.(map[string]any); !isDict {
			err = errors.New("it is not a dictionary")
		}
		if err == nil {
			err = json.Unmarshal(data, &decoded[i])
		}
		if err != nil {
			return nil, fmt.Errorf("item %d is not what %s returns: %w", i+1, module, err)
		}
	}
	return decoded, nil
}
