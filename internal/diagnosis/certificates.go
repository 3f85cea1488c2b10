package diagnosis

import (
	"context"
	"slices"
	"time"

	"nodejoin/internal/expiry"
	"nodejoin/internal/finding"
	"nodejoin/internal/host"
	"nodejoin/internal/inventory"
	"nodejoin/internal/kube"
	"nodejoin/internal/nodename"
	"nodejoin/internal/preflight"
	"nodejoin/internal/report"
	"nodejoin/internal/roster"
)

// Approvers are what approves kubelets' requests for their next serving certificates.
type Approvers struct {
	// Known is false if the API did not say.
	Known  bool          `json:"known"`
	Roster roster.Roster `json:"roster,omitzero"`
	// Other names an approver that is not nodejoin's.
	Other string `json:"other,omitempty"`
}

// LookAtCertificates gathers a host's certificates, and its name.
func LookAtCertificates(ctx context.Context, m host.Machine, h inventory.Host) (Look, error) {
	h.Naming.SkipFQDN = true
	facts, err := nodename.Gather(ctx, m, h.Naming)
	return Look{Naming: &facts, Certificates: new(expiry.Gather(ctx, m, facts.Kubelet, h.Roles.Has(preflight.Master)))}, err
}

// LookAtApprovers reads the roster, and looks for the approvers of OpenShift and of kubespray.
func LookAtApprovers(ctx context.Context, client *kube.Client) Approvers {
	list, err := roster.Read(ctx, client)
	if err != nil {
		return Approvers{}
	}
	found := Approvers{Known: true, Roster: list}
	for _, other := range []struct{ kind, name string }{
		{"deployments", "machine-approver"}, {"deployments", "kubelet-csr-approver"}, {"statefulsets", "bootstrap-autoapprover"},
	} {
		var all struct{ Items []kube.Header }
		if client.Get(ctx, "/apis/apps/v1/"+other.kind+"?fieldSelector=metadata.name%3D"+other.name, &all) == nil && len(all.Items) > 0 {
			found.Other = other.name
		}
	}
	return found
}

// certificates judges one host's. It has nothing for a snapshot that was taken without them.
func (s Snapshot) certificates(h Host, node string) ([]expiry.Entry, []finding.Finding) {
	naming := h.Look.naming()
	if h.Look.Certificates == nil || naming == nil {
		return nil, nil
	}
	return expiry.Judge(expiry.Host{
		Facts: *h.Look.Certificates, Kubelet: naming.Kubelet, Now: naming.Clock, Warn: time.Duration(s.Settings.WarnDays) * 24 * time.Hour,
		Approver: func(sans []string) string {
			// An old kubelet asks for addresses that the policy lets through without the roster naming them.
			if naming.Kubelet.OpenShift3 {
				sans = nil
			}
			switch approvers := s.API.Approvers; {
			case !approvers.Known:
				return expiry.Unknown
			case approvers.Roster.Renews(node, sans):
				return "the renewal service"
			case approvers.Other != "":
				return approvers.Other
			}
			return expiry.Nothing
		},
	})
}

// expiryWarnings are for a diagnosis, in which a certificate that has stopped something is named as the cause of that.
func (s Snapshot) expiryWarnings(h Host, m *member) []finding.Finding {
	if m.hasError() || s.API.fault() != nil {
		return nil
	}
	_, found := s.certificates(h, m.expected)
	for i, f := range found {
		if f.Severity == finding.Error {
			found[i] = f.As(finding.Warning)
		}
	}
	return found
}

func (s Snapshot) judgeCertificates() (t trial, table []expiry.Entry) {
	table = []expiry.Entry{}
	for _, h := range s.Hosts {
		t.members = append(t.members, h.member(func(m *member) {
			var entries []expiry.Entry
			entries, m.Findings = s.certificates(h, m.expected)
			for _, e := range entries {
				e.Host, e.Remedy = m.Host, s.concrete(finding.Finding{}.FixedBy(e.Remedy...).Placed(m.Host, "")).Remedy
				table = append(table, e)
			}
		}))
	}
	slices.SortStableFunc(table, func(a, b expiry.Entry) int { return a.NotAfter.Compare(b.NotAfter) })
	return t, table
}

// certificatesReport has the table of certificates in place of the table of hosts.
func certificatesReport(v Verdict) []report.Line {
	return slices.Concat(expiry.Table(v.Certificates), []report.Line{{}}, report.Findings(v.Findings), v.Report[len(v.Report)-1:])
}
