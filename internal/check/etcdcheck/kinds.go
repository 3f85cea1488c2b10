package etcdcheck

import "nodejoin/internal/finding"

// None of these lists its symptoms in Explains, because a crash of etcd's own pod may be a cause.
var (
	noQuorum = finding.Define(finding.Kind{ID: "etcd.no_quorum", Severity: finding.Error,
		Meaning: "Too few of etcd's members work together, so no API server can read or write. The finding names those that are down. " +
			"Bringing them back loses nothing, whereas forcing a new cluster can."})
	noSpace = finding.Define(finding.Kind{ID: "etcd.no_space", Severity: finding.Error,
		Meaning: "etcd has raised the alarm NOSPACE, and refuses writes until that is disarmed. Nodes stay Ready, since nothing can say otherwise."})
	corrupt = finding.Define(finding.Kind{ID: "etcd.corrupt", Severity: finding.Error,
		Meaning: "etcd has raised the alarm CORRUPT, because its members' data differ. It refuses reads and writes until that is disarmed."})
	nearQuota = finding.Define(finding.Kind{ID: "etcd.near_quota", Severity: finding.Warning,
		Meaning: "A member's database takes 80% or more of its quota, at which etcd will refuse writes."})
	stopped = finding.Define(finding.Kind{ID: "etcd.stopped", Severity: finding.Error,
		Meaning: "etcd is a service of this host, and has been stopped."})
	exiting = finding.Define(finding.Kind{ID: "etcd.exiting", Severity: finding.Error,
		Meaning: "etcd is a service of this host, and has failed or keeps exiting."})
	memberDown = finding.Define(finding.Kind{ID: "etcd.member_down", Severity: finding.Error,
		Meaning: "A member of etcd does not answer, or has no leader, and did not recover while it was watched. " +
			"It still counts towards the quorum, unless it is a learner, and kubeadm adds no master while it is listed."})
	unlisted = finding.Define(finding.Kind{ID: "etcd.member_unlisted", Severity: finding.Warning,
		Meaning: "A member of etcd works, but is no host of the inventory, although others are. Nothing looks at its machine."})
	learner = finding.Define(finding.Kind{ID: "etcd.learner", Severity: finding.Warning,
		Meaning: "A member of etcd works, but is still a learner, as after a join that was cut short. It has no vote, and serves no API server."})
	split = finding.Define(finding.Kind{ID: "etcd.split", Severity: finding.Error,
		Meaning: "The hosts' members of etcd are in different clusters, as after one was restored or installed by itself."})
	notAsked = finding.Define(finding.Kind{ID: "etcd.not_asked", Severity: finding.Unknown,
		Meaning: "etcd, or a member of it, could not be asked, as with a certificate that it rejects. " +
			"It is an error if the way to etcd is known, and no member was seen to work."})
)
