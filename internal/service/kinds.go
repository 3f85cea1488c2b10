package service

import "nodejoin/internal/finding"

// These are the states of a URL or an endpoint, beside those of packages wait and pod.
const (
	stateUnhealthy   = "unhealthy"
	stateUnreachable = "unreachable"
	stateUnresolved  = "unresolved"
)

var (
	noService = finding.Define(finding.Kind{ID: "service.missing", Severity: finding.Error,
		Meaning: "The Service does not exist, or has no port that matches the URL."})
	noEndpoints = finding.Define(finding.Kind{ID: "service.no_endpoints", Severity: finding.Error,
		Meaning: "Nothing stands behind the Service."})
	unresolved = finding.Define(finding.Kind{ID: "service.unresolved", Severity: finding.Error,
		Meaning: "The URL's name does not resolve on this host. That says nothing against the service, whose endpoints are probed by address."})
	unreachable = finding.Define(finding.Kind{ID: "service.unreachable", Severity: finding.Error,
		Meaning: "The URL or an endpoint gives no HTTP answer: refused, filtered, or a certificate that `url_ca_cert` does not vouch for."})
	unhealthy = finding.Define(finding.Kind{ID: "service.unhealthy", Severity: finding.Error,
		Meaning: "The URL or an endpoint answers its health check with an error."})
)
