package cloudmock

import (
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// EC2 answers DescribeInstances. Point AWS_ENDPOINT_URL_EC2 at it. It wants a signature, but does not verify it.
type EC2 struct {
	Instances []Instance
	// Throttle is how many of the first requests get RequestLimitExceeded.
	Throttle int
	// Refuse answers UnauthorizedOperation.
	Refuse bool

	requests atomic.Int64
}

// Requests counts every request so far.
func (e *EC2) Requests() int { return int(e.requests.Load()) }

func (e *EC2) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fail := func(status int, code, message string) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>", code, message)
	}
	w.Header().Set("Content-Type", "text/xml")
	found := slices.IndexFunc(e.Instances, func(i Instance) bool { return i.id() == r.FormValue("InstanceId.1") })
	switch {
	case e.requests.Add(1) <= int64(e.Throttle):
		fail(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
	case !strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 "):
		fail(http.StatusUnauthorized, "AuthFailure", "The request is not signed.")
	case e.Refuse:
		fail(http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation.")
	case r.FormValue("Action") != "DescribeInstances":
		fail(http.StatusBadRequest, "InvalidAction", "The mock knows only DescribeInstances.")
	case found < 0:
		fail(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance does not exist.")
	default:
		i := e.Instances[found]
		var tags strings.Builder
		for key, value := range i.Tags {
			fmt.Fprintf(&tags, "<item><key>%s</key><value>%s</value></item>", html.EscapeString(key), html.EscapeString(value))
		}
		_, _ = fmt.Fprintf(w, "<DescribeInstancesResponse><reservationSet><item><instancesSet><item>"+
			"<instanceId>%s</instanceId><privateDnsName>%s</privateDnsName><tagSet>%s</tagSet>"+
			"</item></instancesSet></item></reservationSet></DescribeInstancesResponse>", i.id(), html.EscapeString(i.Name), &tags)
	}
}
