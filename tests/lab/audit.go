package lab

import (
	"bytes"
	"encoding/json"
	"os"
)

// A Request is one call that the API server received. A watch counts once.
type Request struct {
	Verb string `json:"verb"` // get, list, watch, create, update, patch or delete
	URI  string `json:"requestURI"`
}

// Requests returns what a user has asked of a cluster that has ClusterOptions.Audit, oldest first.
func (c *Cluster) Requests(t T, user string) []Request {
	t.Helper()
	log, err := os.ReadFile(c.file("audit.log"))
	must(t, err, "reading the audit log, which needs ClusterOptions.Audit")
	var requests []Request
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var event struct {
			Request
			User struct{ Username string }
		}
		must(t, json.Unmarshal(line, &event), "reading the audit log")
		if event.User.Username == user {
			requests = append(requests, event.Request)
		}
	}
	return requests
}

func (c *Cluster) auditFlags(t T) []string {
	t.Helper()
	if !c.options.Audit {
		return nil
	}
	version := "audit.k8s.io/v1"
	if c.old() {
		version += "beta1"
	}
	policy := Object{"apiVersion": version, "kind": "Policy", "rules": []Object{
		{"level": "None", "users": []string{"system:apiserver", labIdentity.User}},
		{"level": "Metadata", "omitStages": []string{"ResponseStarted", "ResponseComplete", "Panic"}},
	}}
	return []string{
		"--audit-policy-file=" + saveFile(t, c.dir, "audit-policy.json", policy.String()),
		"--audit-log-path=" + c.file("audit.log"), "--audit-log-maxsize=10000",
	}
}
