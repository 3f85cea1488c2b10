package lab

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	mastersGroup       = "system:masters"
	nodesGroup         = "system:nodes"
	bootstrappersGroup = "system:bootstrappers"
	nodePrefix         = "system:node:"

	bootstrapTokenID     = "labtok"
	bootstrapTokenSecret = "0123456789abcdef"
	rbacPath             = "/apis/rbac.authorization.k8s.io/v1/"
)

// An Identity is someone whom every cluster of the lab recognises.
type Identity struct {
	User   string
	Groups []string
	Token  string // empty: a client certificate names the user and the groups
}

// Identities that real clusters have.
var (
	Admin       = User("kubernetes-admin", mastersGroup)
	SystemAdmin = User("system:admin", "system:cluster-admins", mastersGroup) // OpenShift 3's masters bootstrap as this
	Bootstrap   = Identity{
		User: "system:bootstrap:" + bootstrapTokenID, Groups: []string{bootstrappersGroup},
		Token: bootstrapTokenID + "." + bootstrapTokenSecret,
	}
	OpenShift3Bootstrapper = ServiceAccount("openshift-infra", "node-bootstrapper")
	OpenShift4Bootstrapper = ServiceAccount("openshift-machine-config-operator", "node-bootstrapper")
)

var labIdentity = User("lab:admin", mastersGroup)

// User returns an identity that has the rights of its groups, and those that [Cluster.Grant] gives it.
func User(name string, groups ...string) Identity { return Identity{User: name, Groups: groups} }

// Node returns the identity of a node's kubelet.
func Node(name string) Identity { return User(nodePrefix+name, nodesGroup) }

// ServiceAccount returns an identity with a service account's name and groups, though it uses a certificate.
func ServiceAccount(namespace, name string) Identity {
	return User("system:serviceaccount:"+namespace+":"+name, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
}

// Credentials issues a client certificate for an identity.
func (c *Cluster) Credentials(t T, id Identity) KeyPair {
	t.Helper()
	return c.CA.Issue(t, Certificate{CommonName: id.User, Organizations: id.Groups})
}

// Kubeconfig writes a kubeconfig for an identity where every host can read it, and returns its path.
func (c *Cluster) Kubeconfig(t T, id Identity) string {
	t.Helper()
	return saveFile(t, newDir(t, "kubeconfig"), "config", c.KubeconfigText(t, id))
}

// KubeconfigText returns a kubeconfig that refers to no other file.
func (c *Cluster) KubeconfigText(t T, id Identity) string {
	t.Helper()
	if id.Token != "" {
		return kubeconfig(c.URL, c.CA.Cert, "token: "+id.Token)
	}
	return KubeconfigFor(c.URL, c.CA.Cert, c.Credentials(t, id))
}

// Grant gives a user RBAC rules across the cluster, and returns once they are in force. A rule is written as in a
// ClusterRole: {"apiGroups": [...], "resources": [...], "verbs": [...]}.
func (c *Cluster) Grant(t T, id Identity, rules ...Object) {
	t.Helper()
	name := "lab-" + strings.ToLower(rand.Text())
	// Asking about this made-up path shows when the authorizer has seen both the role and its binding.
	marker := Object{"nonResourceURLs": []string{"/" + name}, "verbs": []string{"get"}}
	c.Create(t, rbacPath+"clusterroles", Object{"metadata": Object{"name": name}, "rules": append(slices.Clone(rules), marker)})
	c.bind(t, name, name, Object{"kind": "User", "name": id.User})
	c.awaitAccess(t, Object{"user": id.User, "nonResourceAttributes": Object{"path": "/" + name, "verb": "get"}})
}

// AllowCSRs lets an identity file and read certificate requests. FileCSR and the lab's kubelets call it themselves.
func (c *Cluster) AllowCSRs(t T, id Identity) {
	t.Helper()
	_, allowed := c.mayFileCSR.Load(id.User)
	isNode := strings.HasPrefix(id.User, nodePrefix) && slices.Contains(id.Groups, nodesGroup)
	if allowed || isNode || slices.Contains(id.Groups, mastersGroup) || slices.Contains(id.Groups, bootstrappersGroup) {
		return
	}
	c.Grant(t, id, Object{
		"apiGroups": []string{"certificates.k8s.io"}, "resources": []string{"certificatesigningrequests"},
		"verbs": []string{"create", "get", "list", "watch"},
	})
	c.mayFileCSR.Store(id.User, true)
}

func (c *Cluster) allowBootstrap(t T) {
	t.Helper()
	c.Create(t, "/api/v1/namespaces/kube-system/secrets", Object{
		"metadata": Object{"name": "bootstrap-token-" + bootstrapTokenID},
		"type":     "bootstrap.kubernetes.io/token",
		"stringData": Object{
			"token-id": bootstrapTokenID, "token-secret": bootstrapTokenSecret, "usage-bootstrap-authentication": "true",
		},
	})
	c.bind(t, "lab-bootstrappers", "system:node-bootstrapper", Object{"kind": "Group", "name": bootstrappersGroup})
	Eventually(t, "the bootstrap token to work", func() error {
		_, err := c.Client(t, Bootstrap).Do(http.MethodGet, c.CSRPath(""), nil)
		return err
	})
}

func (c *Cluster) bind(t T, name, role string, subject Object) {
	t.Helper()
	c.Create(t, rbacPath+"clusterrolebindings", Object{
		"metadata": Object{"name": name},
		"roleRef":  Object{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
		"subjects": []Object{subject},
	})
}

func (c *Cluster) awaitAccess(t T, question Object) {
	t.Helper()
	Eventually(t, "a grant to take effect", func() error {
		review := c.Create(t, "/apis/authorization.k8s.io/v1/subjectaccessreviews", Object{"spec": question})
		if !review.Bool("status", "allowed") {
			return fmt.Errorf("the authorizer says %v", review.Object("status"))
		}
		return nil
	})
}
