package delivery

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

const factFile = "/etc/ansible/facts.d/openshift.fact"

func storedFacts(t *testing.T, host target) (facts lab.Object) {
	require.NoError(t, json.Unmarshal([]byte(host.ReadFile(t, factFile)), &facts))
	return facts
}

// Every version, since each marks and evaluates text in its own way.
func TestTextStaysText(t *testing.T) {
	const awkward = "it's \"quoted\" $(touch ran) `touch ran`;  100%s \\n {{ 1 + 1 }} é\nnodejoin-miss Linux s390x\n$HOME"
	onVersions(t, everyVersion, func(t *testing.T, c controller) {
		host := newTarget(t, "text", lab.SSHOptions{User: "deploy"}, map[string]any{"ansible_ssh_pipelining": c.dropin})
		host.WriteFile(t, factFile, `{"common": {"stored": "{{ 6 * 7 }}"}}`)
		host.WriteFile(t, "/tmp/"+awkward, "openshift_facts: {only_in_this_file: 1}\n")
		c.Env = append(c.Env, "AWKWARD_TEXT="+awkward)

		c.mustPlay(t, inventoryOf(host), "testdata/text.yml")

		assert.Equal(t, awkward, storedFacts(t, host).Text("common", "sent"))
		assert.Empty(t, host.Shell(t, "find /root /home /tmp -name ran"))
	})
}

// Ansible 2.6 is installed without the library that vaults need.
func TestVaultValueArrivesAndNoLogHidesIt(t *testing.T) {
	// The host shares this machine's temporary folder, where the clone may be, so no file of ours may hold the whole.
	secret := strings.Join([]string{"vaulted", "s3cret"}, "-")
	onVersions(t, "2.9 2.14 2.20 newest", func(t *testing.T, c controller) {
		host := newTarget(t, "vault", lab.SSHOptions{User: "deploy"}, map[string]any{"ansible_ssh_pipelining": !c.dropin})

		output := c.mustPlay(t, inventoryOf(host), "testdata/vault.yml", "--vault-password-file=testdata/vault-password", "--diff", "-vvvv")

		assert.Equal(t, secret, storedFacts(t, host).Text("common", "secret"))
		assert.Contains(t, output, "output has been hidden")
		assert.NotContains(t, output, secret)
		assert.Equal(t, factFile+"\n", host.Shell(t, "grep -rl "+secret+" /etc/ansible /var /root /home /tmp"))
	})
}
