package kubeletcheck

import (
	"fmt"
	"slices"
	"strings"

	"nodejoin/internal/finding"
)

// GivenCluster adjusts the node's findings to what the cluster has seen of it.
func GivenCluster(f Facts, local []finding.Finding, cluster finding.Finding) []finding.Finding {
	switch cluster.ID {
	case "csr.no_serving_request":
		for _, found := range Unverifiable(f, "The API server") {
			local = append(slices.DeleteFunc(slices.Clone(local), func(c finding.Finding) bool { return c.ID == found.ID }), found.As(finding.Error))
		}
	case "node.unreachable":
		local = slices.Concat(local, Unreachable(f))
	}
	return local
}

// BothSides is a node's one cause: what the cluster sees, what the node shows, and the fix of the side that knows why.
// The local findings must be ranked.
func BothSides(f Facts, local []finding.Finding, cluster finding.Finding) string {
	onNode, fix := f.State(), cluster.Fix
	switch {
	case len(local) > 0 && StopsJoin(local[0]):
		onNode, fix = local[0].Summary, local[0].Fix
		// A refusal or a denial would stand even once the node was repaired.
		if cluster.ID == "csr.refused" || cluster.ID == "csr.denied" || cluster.ID == "csr.not_signed" {
			fix = cluster.Fix + " Also: " + fix
		}
	case cluster.ID == "node.unreachable" && f.Listening && strings.Contains(cluster.Summary, "cannot reach"):
		onNode = fmt.Sprintf("The kubelet runs and listens on port %d, so the fault is on the way to it.", f.Kubelet.Port())
		fix = strings.Replace(fix, ", and check that its kubelet is running", "", 1)
	case strings.Contains(fix, "kubelet_check") && len(local) > 0 && local[0].ID != rotationOff.ID:
		onNode, fix = local[0].Summary, local[0].Fix
	case strings.Contains(fix, "kubelet_check"):
		fix = fmt.Sprintf("Run this again, since a kubelet that has failed for long retries rarely. If nothing changes, check that this is the same cluster, and read %s there.", f.Log.Where())
	}
	return fmt.Sprintf("%s\nOn the node: %s\nFix: %s", finding.Printable(cluster.Summary), onNode, fix)
}
