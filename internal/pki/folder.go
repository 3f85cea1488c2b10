package pki

import (
	"path"
	"time"
)

// Folder is a kubelet's --cert-dir.
type Folder string

// DefaultFolder is where a kubelet keeps its certificates unless it is told otherwise.
const DefaultFolder Folder = "/var/lib/kubelet/pki"

// Use is what a certificate is for, as the kubelet spells it in the names of its files.
type Use string

// A kubelet shows its Client certificate to the API server, and its Server certificate to whoever calls it.
const (
	Client Use = "client"
	Server Use = "server"
)

// Current is the link to the file with the certificate and key that the kubelet uses, if it rotates them.
func (f Folder) Current(use Use) string { return f.file("kubelet-" + string(use) + "-current.pem") }

// Dated is the name that the kubelet would give to the file behind Current, if it wrote one at that time.
func (f Folder) Dated(use Use, at time.Time) string {
	return f.file("kubelet-" + string(use) + at.Format("-2006-01-02-15-04-05") + ".pem")
}

// Static is the serving certificate of a kubelet that does not ask for one. The kubelet makes it, unless it is there.
func (f Folder) Static() string { return f.file("kubelet.crt") }

// ClientKeys are the files in which an old kubelet looks for the key of its first request, before it makes a new one.
func (f Folder) ClientKeys() []string {
	return []string{f.Current(Client), f.file("kubelet-client.key.tmp"), f.file("kubelet-client.key")}
}

func (f Folder) file(name string) string { return path.Join(string(f), name) }
