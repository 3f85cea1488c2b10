// Package etcdcheck finds etcd on a host, asks it, and judges what all the hosts of a run have seen of it.
package etcdcheck

import (
	"slices"

	"nodejoin/internal/etcd"
	"nodejoin/internal/facts"
	"nodejoin/internal/host"
)

// Look is what one host shows of etcd. It holds the paths of keys, and never a key.
type Look struct {
	// Local is nil if the host has no member.
	Local *Local `json:"local,omitempty"`
	// NoData means that the member's data, or the usual folder on a host that has no member, were seen to be absent.
	NoData bool `json:"no_data,omitempty"`
	// Credential is what Cluster was asked with.
	Credential Credential   `json:"credential,omitzero"`
	Cluster    etcd.Cluster `json:"cluster,omitzero"`
	// Failure says why an etcd that the host runs or uses was not asked.
	Failure string `json:"failure,omitempty"`
}

// Spared reports whether etcd, as this host sees it, keeps its quorum without the host's own member, or does not need it now.
// A member that is stalled may only be in an election, which needs its vote.
func (l *Look) Spared() bool {
	others := etcd.Cluster{Members: slices.DeleteFunc(slices.Clone(l.Cluster.Members), l.Local.is)}
	votes := l.Cluster.Voters(etcd.Serving, etcd.Stalled) > others.Voters(etcd.Serving, etcd.Stalled)
	return !votes || l.Cluster.Voters() == 1 || others.Voters(etcd.Serving) >= l.Cluster.Quorum()
}

// Credential names files of the host. It is zero for an etcd that has no TLS.
type Credential struct {
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
}

// Local is how a host runs its member.
type Local struct {
	// Manifest is set for a static pod, and Service for a unit.
	Manifest  string       `json:"manifest,omitempty"`
	Service   host.Service `json:"service,omitzero"`
	PeerURL   string       `json:"peer_url,omitempty"`
	ClientURL string       `json:"client_url,omitempty"`
	DataDir   string       `json:"data_dir,omitempty"`
	// Quota is the setting, whose Value is empty if it is not made. File is set only if an edit of it would take effect.
	Quota host.Setting `json:"quota,omitzero"`

	// The rest is read only if the member does not serve.

	// Log is the file of a static pod's last run, and LastWords the end of that run.
	Log       string   `json:"log,omitempty"`
	LastWords []string `json:"last_words,omitempty"`
	// Electing means that the run ends in the search for a leader. A kubelet kills such a member again and again.
	Electing bool `json:"electing,omitempty"`
	// Restarting means that systemd starts the unit again by itself, and Result is its word for how the last run ended.
	Restarting bool       `json:"restarting,omitempty"`
	Result     string     `json:"result,omitempty"`
	Exit       facts.Exit `json:"exit,omitzero"`
}
