package csr

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAKubeletThatIsSilentIsToldFromOneThatRefuses(t *testing.T) {
	for message, want := range map[string]probeOutcome{
		"dial tcp 192.0.2.1:10250: i/o timeout":                 probeTimedOut,
		"http2: client connection lost":                         probeTimedOut,
		"dial tcp 192.0.2.1:10250: connect: connection refused": probeUnreachable,
		"proxyconnect tcp: dial tcp 192.0.2.9:80: i/o timeout":  probeFailed,
	} {
		assert.Equal(t, want, classifyProxyError("error trying to reach service: "+message), message)
	}
}
