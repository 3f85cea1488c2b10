package main

import (
	"encoding/json"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"nodejoin/internal/cloud"
	"nodejoin/internal/host/hosttest"
)

func TestNodeNameFactsResult(t *testing.T) {
	m := hosttest.Host{Hostname: "Worker1", FQDN: "worker1.example.com"}.Machine(t)
	var result []byte
	synctest.Test(t, func(t *testing.T) {
		result, _ = json.Marshal(callFactsModule(t, nodeNameFacts(m), m, map[string]any{"cloud_provider": "", "_ansible_check_mode": true}))
	})
	assert.JSONEq(t, `{"changed": false, "findings": [], "msg": "Node name: worker1 (kernel hostname).", "ansible_facts": {"nodejoin_node": {
		"name": "worker1", "source": "kernel hostname", "hostname": "Worker1", "fqdn": "worker1.example.com",
		"addresses": ["192.0.2.10", "worker1"], "clock": "2000-01-01T00:00:00Z", "findings": []
	}}}`, string(result))
}

func TestNodeNameFactsFailsOnErrorsAndWarnsOfTheRest(t *testing.T) {
	m := hosttest.Host{Hostname: "localhost"}.Machine(t)
	result := callFactsModule(t, nodeNameFacts(m), m, map[string]any{"name_override": "db_1"})
	assert.Equal(t, true, result["failed"])
	assert.Contains(t, result["msg"], `reject the node name "db_1" (name_override): it holds '_'`)

	result = callFactsModule(t, nodeNameFacts(m), m, map[string]any{"_ansible_version": "2.9.13"})
	assert.Nil(t, result["failed"])
	assert.Equal(t, []any{"The kubelet will register as \"localhost\". Give the host a valid name of its own, with `hostnamectl set-hostname NAME`."}, cloud.Items(result, "warnings"))
}
