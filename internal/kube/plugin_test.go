package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePluginOfADiscoveredKubeconfigRunsOnlyIfRootAloneChoseIt(t *testing.T) {
	api := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()
	for name, c := range map[string]struct {
		// open is made writable by all.
		open       string
		discovered bool
		runs       bool
	}{
		"all of it is root's":          {"", true, true},
		"anyone can write the file":    {"real/kubeconfig", true, false},
		"anyone can replace the link":  {"links", true, false},
		"anyone can replace the file":  {"real", true, false},
		"anyone can write the program": {"plugin", true, false},
		"the operator named the file":  {"real/kubeconfig", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			in := func(name string) string { return filepath.Join(dir, name) }
			const answer = `{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "t"}}`
			kubeconfig := fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
				"users": [{"name": "u", "user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": %q}}}],
				"clusters": [{"name": "c", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}]}`, in("plugin"), api.URL)
			require.NoError(t, errors.Join(
				os.Chmod(dir, 0o755), os.Mkdir(in("real"), 0o755), os.Mkdir(in("links"), 0o755),
				os.WriteFile(in("plugin"), fmt.Appendf(nil, "#!/bin/sh\n: >\"$0.ran\"; echo '%s'\n", answer), 0o755),
				os.WriteFile(in("real/kubeconfig"), []byte(kubeconfig), 0o600), os.Symlink("../real/kubeconfig", in("links/kubeconfig")),
			))
			if c.open != "" {
				require.NoError(t, os.Chmod(in(c.open), 0o777))
			}

			client, err := Connect(Options{Kubeconfig: in("links/kubeconfig"), Discovered: c.discovered})

			if c.runs {
				require.NoError(t, err)
				_, err = client.Text(t.Context(), "/version")
				require.NoError(t, err)
				assert.FileExists(t, in("plugin.ran"))
				return
			}
			refusal, refused := errors.AsType[*PluginError](err)
			require.True(t, refused, err)
			assert.Equal(t, in(c.open), refusal.Path)
			assert.NoFileExists(t, in("plugin.ran"))
		})
	}
}
