package install

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodejoin/tests/lab"
)

// testIntegration runs ansible-test on a host of the lab, which the targets then change as localhost.
func (u user) testIntegration(t *testing.T, version string) {
	host, config := stage(t, "ansible-"+strings.ReplaceAll(version, ".", "-"))
	require.NoError(t, os.CopyFS(u.collection+"/tests/integration", os.DirFS(lab.Repository()+"/tests/integration")))
	require.NoError(t, os.WriteFile(u.collection+"/tests/integration/integration_config.yml", []byte(config.String()), 0o644))

	var output bytes.Buffer
	cmd := u.Command(t, "ansible-test", "integration", "--local", "--color=no", "--continue-on-error", "--python="+u.pythonVersion(t))
	cmd.Stdout, cmd.Stderr = &output, &output
	host.Start(t, cmd)

	require.NoError(t, cmd.Wait(), "%s", &output)
	for _, module := range moduleNames(t) {
		assert.Contains(t, output.String(), "Running "+module+" integration test role")
	}
}
