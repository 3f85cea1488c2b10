package csr

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// filed is a bootstrap request with a key of its own, from so long before noon.
func filed(name string, ago time.Duration, edits ...func(*Request)) Request {
	r := Request{
		Name: name, Kind: client, Created: noon.Add(-ago), Requestor: "system:bootstrap:abcdef", Groups: []string{"system:bootstrappers"},
		Key: "key-" + name, Stage: stagePending, Usable: true, NodeChecked: true,
	}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func at(s stage) func(*Request) {
	return func(r *Request) { r.Stage, r.Signed = s, s == stageApproved }
}

func ownServing(r *Request) {
	r.Kind, r.Requestor, r.Groups = serving, nodePrefix+worker, []string{nodesGroup}
}

func TestWhichOfSeveralRequestsIsApproved(t *testing.T) {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	started := func(ago time.Duration) Node { return Node{KubeletStarted: noon.Add(-ago)} }
	keys := func(n Node, onDisk ...string) Node { n.PendingKeys = onDisk; return n }
	type want = map[string]decision
	for name, c := range map[string]struct {
		host     Node
		requests []Request
		want     want
	}{
		"the newest":             {Node{}, []Request{filed("a", 2*second), filed("b", second)}, want{"a": superseded, "b": approved}},
		"neither key of a tie":   {Node{}, []Request{filed("old", minute), filed("a", 0), filed("b", 0)}, want{"old": superseded, "a": refused, "b": refused}},
		"all of the node's tied": {Node{}, []Request{filed("a", 0, ownServing), filed("b", 0, ownServing)}, want{"a": approved, "b": approved}},
		"the key on the disk":    {keys(Node{}, "key-a"), []Request{filed("a", minute), filed("b", 0)}, want{"a": approved, "b": superseded}},
		"which also ends a tie":  {keys(Node{}, "key-a"), []Request{filed("a", 0), filed("b", 0)}, want{"a": approved, "b": superseded}},
		"neither, if one kubelet ran throughout": {
			started(2 * minute), []Request{filed("a", minute), filed("b", second)}, want{"a": refused, "b": refused}},
		"the newer, if it restarted between them": {
			started(30 * second), []Request{filed("a", minute), filed("b", second)}, want{"a": superseded, "b": approved}},
		"or may have, since the host was read": {
			Node{KubeletStarted: noon.Add(-2 * minute), Clock: noon.Add(-30 * second)},
			[]Request{filed("a", minute), filed("b", second)}, want{"a": superseded, "b": approved}},
		"or gave up on the first": {
			started(hour), []Request{filed("a", 16*minute), filed("b", minute)}, want{"a": superseded, "b": approved}},

		"none before an approved one":   {Node{}, []Request{filed("a", minute), filed("done", 0, at(stageApproved))}, want{"a": superseded}},
		"none after an unused approval": {Node{}, []Request{filed("done", minute, at(stageApproved)), filed("b", 0)}, want{"b": refused}},
		"unless the kubelet restarted":  {started(30 * second), []Request{filed("done", minute, at(stageApproved)), filed("b", 0)}, want{"b": approved}},
		"or the certificate was used": {
			Node{}, []Request{filed("done", minute, at(stageApproved)), filed("s", minute, ownServing, at(stageApproved)), filed("b", 0)}, want{"b": approved}},
		"a refused one hides nothing": {
			Node{}, []Request{filed("a", minute), filed("bad", 0, func(r *Request) { r.Flaw = &Flaw{Rule: ruleKey} })}, want{"a": approved, "bad": refused}},
		"nor does a failed or denied one": {
			Node{}, []Request{filed("a", minute), filed("f", 0, at(stageFailed)), filed("d", 0, at(stageDenied))}, want{"a": approved}},
		"nor one that no signer will sign": {
			Node{}, []Request{filed("a", minute), filed("x", 0, at(stageApproved), func(r *Request) { r.Usable = false })}, want{"a": approved}},

		"none that every kubelet has given up on": {Node{}, []Request{filed("a", 3*hour), filed("s", 3*hour, ownServing)}, want{"a": expired, "s": expired}},
		"none from before the kubelet started":    {started(minute), []Request{filed("a", 10*minute)}, want{"a": expired}},
		"but one that an old kubelet reuses":      {started(minute), []Request{filed("node-csr-a", 20*hour)}, want{"node-csr-a": approved}},
		"if its key is the one on the disk": {
			keys(started(minute), "key-node-csr-a"), []Request{filed("node-csr-a", 20*hour)}, want{"node-csr-a": approved}},
		"and not if another is":                       {keys(started(minute), "other"), []Request{filed("node-csr-a", 20*hour)}, want{"node-csr-a": expired}},
		"a clock that is a little ahead does no harm": {started(minute), []Request{filed("a", 3*minute)}, want{"a": approved}},
		"nor does one that is known to be far ahead": {
			Node{KubeletStarted: noon.Add(8*hour - minute), Clock: noon.Add(8 * hour)}, []Request{filed("a", 50*second)}, want{"a": approved}},
		"a kubelet that has just restarted gets time to ask": {started(second), []Request{filed("a", minute)}, want{"a": deferred}},
	} {
		n := &NodeState{Node: c.host, Requests: c.requests}
		n.Name = worker
		w := world{directory: newDirectory(nil), scope: joining, began: noon}
		w.Minor = 34
		got := want{}
		for _, j := range judge(n, w, noon) {
			got[j.Name] = j.decision
			assert.Equal(t, j.decision == refused && j.Flaw == nil, j.rule == ruleRivalKey, name)
		}
		assert.Equal(t, c.want, got, name)
	}
}
