package cloudmock

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
)

// T is the part of testing.T that UseEC2 needs.
type T interface {
	Setenv(key, value string)
	Cleanup(func())
}

// UseEC2 points this process's AWS SDK at api, and hides every AWS setting that the machine has.
func UseEC2(t T, api http.Handler, withCredentials bool) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	if withCredentials {
		t.Setenv("AWS_ACCESS_KEY_ID", "AKIDMOCK")
		t.Setenv("AWS_SECRET_ACCESS_KEY", Secret)
	}
}
