package service

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Parse reads a health check's URL, and its Service as NAMESPACE/NAME. Without that, the Service comes from the URL, if it names one.
func Parse(address, service string) (o Options, err error) {
	// The parser's own error would quote the URL, password and all.
	if o.URL, err = url.Parse(address); err != nil || o.URL.Hostname() == "" || o.URL.User != nil || o.URL.Scheme != "http" && o.URL.Scheme != "https" {
		return Options{}, errors.New("url must look like https://apiserver.kube-service-catalog.svc/healthz, with no password in it")
	}
	if service == "" {
		o.Namespace, o.Name, _ = Of(o.URL.Hostname())
		return o, nil
	}
	var named bool
	if o.Namespace, o.Name, named = strings.Cut(service, "/"); !named {
		return Options{}, fmt.Errorf("service: %.300q is not NAMESPACE/NAME, such as kube-service-catalog/apiserver", service)
	}
	return o, nil
}
