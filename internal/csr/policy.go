// Package csr approves the certificate requests of expected nodes, and says why a node has not joined.
// The policy (policy.go, shape.go, sans.go) does no I/O; the loop (approver.go) feeds it from watches.
package csr

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/kube"
	"nodejoin/internal/platform"
)

// The names of the rules, as results give them. docs/approval.md explains each.
const (
	ruleRequest          = "request"
	ruleKey              = "key"
	ruleSubject          = "subject"
	ruleUsages           = "usages"
	ruleSigner           = "signer"
	ruleExtensions       = "extensions"
	ruleClientSANs       = "client_sans"
	ruleClientRequestor  = "client_requestor"
	ruleExistingNode     = "existing_node"
	ruleServingRequestor = "serving_requestor"
	ruleUnknownSAN       = "unknown_san"
	ruleProtectedSAN     = "protected_san"
)

const admin = "system:admin"

var bootstrapAccounts = map[string]string{
	platform.OpenShift3: "system:serviceaccount:openshift-infra:node-bootstrapper",
	platform.OpenShift4: "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
}

// Policy is what the operator has chosen to trust.
type Policy struct {
	// Platform may be platform.Auto until Approve has asked the server.
	Platform        string
	Rejoin          bool
	TrustNodeStatus bool
	// ExtraRequestors holds user names, and group names after "group:".
	ExtraRequestors []string
	ExtraSANs       []string
}

// liveness is what is known of a registered Node's kubelet.
type liveness int

const (
	unprobed liveness = iota
	answering
	silent
)

// snapshot is the cluster as one decision sees it.
type snapshot struct {
	*directory
	expected Node
	// node is nil if the expected node is not registered.
	node    *kube.Node
	kubelet liveness
}

// need is something to learn before a request can be decided.
type need int

const (
	needNothing need = iota
	needNode
	needProbe
)

// verdict is a decision. The zero value approves.
type verdict struct {
	rule, detail string
	needs        need
	// option and value name the setting that would allow the request, where there is one.
	option string
	value  any
}

func (v verdict) approves() bool { return v.rule == "" && v.needs == needNothing }

func refuse(rule, format string, args ...any) verdict {
	return verdict{rule: rule, detail: fmt.Sprintf(format, args...)}
}

func (v verdict) allowedBy(option string, value any) verdict {
	v.option, v.value = option, value
	return v
}

// judge decides a pending request that has passed checkShape.
func (p Policy) judge(r request, s snapshot) verdict {
	if r.kind == serving {
		if !p.fromNodeOrAdmin(r, s.expected.Name) {
			return refuse(ruleServingRequestor, "wanted the requestor %s%s, found %.120q", nodePrefix, s.expected.Name, r.Spec.Username)
		}
		return p.judgeSANs(r, s)
	}
	if sans := sanList(r); len(sans) > 0 {
		return refuse(ruleClientSANs, "wanted no SANs in a client request, found %.120q", strings.Join(sans, ", "))
	}
	if p.fromNodeOrAdmin(r, s.expected.Name) {
		return verdict{}
	}
	if !p.mayBootstrap(r) {
		return refuse(ruleClientRequestor, "wanted the node itself or a bootstrap credential as the requestor, found %.120q", r.Spec.Username).
			allowedBy("extra_requestors", []string{r.Spec.Username})
	}
	return p.judgeExistingNode(r, s)
}

func (p Policy) fromNodeOrAdmin(r request, node string) bool {
	return r.from(node) || p.fromAdmin(r)
}

func (p Policy) fromAdmin(r request) bool {
	return p.Platform == platform.OpenShift3 && r.Spec.Username == admin
}

func (p Policy) mayBootstrap(r request) bool {
	if account, ok := bootstrapAccounts[p.Platform]; ok && r.Spec.Username == account {
		return true
	}
	return slices.Contains(r.Spec.Groups, "system:bootstrappers") || slices.ContainsFunc(p.ExtraRequestors, func(extra string) bool {
		if group, ok := strings.CutPrefix(extra, "group:"); ok {
			return slices.Contains(r.Spec.Groups, group)
		}
		return extra == r.Spec.Username
	})
}

// judgeExistingNode keeps whoever holds a bootstrap credential from becoming a node that has joined.
func (p Policy) judgeExistingNode(r request, s snapshot) verdict {
	switch {
	case s.node == nil:
		return verdict{}
	case !p.Rejoin:
		return refuse(ruleExistingNode, "wanted a name with no Node for the requestor %.120q, found that the Node exists", r.Spec.Username).
			allowedBy("rejoin", true)
	case s.node.Ready() != "True" || s.kubelet == silent:
		return verdict{}
	case s.kubelet == unprobed:
		return verdict{needs: needProbe}
	}
	return refuse(ruleExistingNode, "wanted a Node that is down for the requestor %.120q, found one that is Ready", r.Spec.Username)
}
