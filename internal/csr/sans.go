package csr

import (
	"net/netip"
	"slices"
	"strings"

	"nodejoin/internal/kube"
)

// judgeSANs decides a serving request by the names and addresses that its certificate would speak for.
func (p Policy) judgeSANs(r request, s snapshot) verdict {
	var waiting verdict
	for _, san := range sanList(r) {
		switch v := p.judgeSAN(san, r, s); {
		case v.rule != "":
			return v.allowedBy("extra_sans", p.refusedSANs(r, s))
		case v.needs != needNothing:
			waiting = v
		}
	}
	return waiting
}

func (p Policy) refusedSANs(r request, s snapshot) []string {
	const most = 8
	refused := slices.DeleteFunc(sanList(r), func(san string) bool { return san == "" || p.judgeSAN(san, r, s).rule == "" })
	return refused[:min(len(refused), most)]
}

func (p Policy) judgeSAN(san string, r request, s snapshot) verdict {
	key := canonical(san)
	if san == "" && s.oldKubelets || slices.ContainsFunc(p.ExtraSANs, func(extra string) bool { return canonical(extra) == key }) {
		return verdict{}
	}
	if owner := s.owner(key, s.expected); owner != "" {
		return refuse(ruleProtectedSAN, "wanted only the node's own names and addresses, found %.120q, which is %s", san, owner)
	}
	awaitNode := p.TrustNodeStatus && s.node == nil
	if s.belongsToAPI(key, s.expected.Name) && key != s.expected.Name {
		primary := p.primaryIP(r, s)
		if primary == "" && awaitNode && isIP(key) {
			return verdict{needs: needNode, detail: san}
		}
		if key != primary {
			return refuse(ruleProtectedSAN, "wanted only the node's own names and addresses, found %.120q, which is the API server's", san)
		}
	}
	switch {
	case p.vouched(san, s):
		return verdict{}
	case awaitNode:
		return verdict{needs: needNode, detail: san}
	case p.TrustNodeStatus:
		return refuse(ruleUnknownSAN, "wanted the node's name, or an address that is declared or in its status, found %.120q", san)
	}
	return refuse(ruleUnknownSAN, "wanted the node's name or a declared address, found %.120q", san)
}

func (p Policy) vouched(san string, s snapshot) bool {
	key := canonical(san)
	switch {
	case san == s.expected.Name, slices.Contains(s.expected.Addresses, key):
		return true
	case s.oldKubelets && strings.EqualFold(san, s.expected.Name):
		return true
	case p.TrustNodeStatus && s.node != nil &&
		slices.ContainsFunc(s.node.Status.Addresses, func(a kube.NodeAddress) bool { return canonical(a.Address) == key }):
		return true
	}
	// Old kubelets list every interface, and the SDN's appear after anyone could have declared them.
	ip, err := netip.ParseAddr(key)
	return s.oldKubelets && err == nil && (ip.IsGlobalUnicast() || ip.IsLinkLocalUnicast())
}

// primaryIP prefers the operator's word to the kubelet's. It returns "" if nothing says.
func (p Policy) primaryIP(r request, s snapshot) string {
	if declared := s.expected.primaryIP(); declared != "" {
		return declared
	}
	if p.TrustNodeStatus && s.node != nil {
		return canonical(s.node.InternalIP())
	}
	// An old kubelet may not register until it has this certificate, and the admin could approve it anyway.
	if p.fromAdmin(r) && s.oldKubelets && len(r.x509.IPAddresses) > 0 {
		return canonical(r.x509.IPAddresses[0].String())
	}
	return ""
}

func sanList(r request) []string {
	sans := slices.Clone(r.x509.DNSNames)
	for _, ip := range r.x509.IPAddresses {
		sans = append(sans, ip.String())
	}
	return sans
}

// canonical makes equal the spellings that a TLS client would take for the same name or address.
func canonical(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	return strings.TrimSuffix(strings.ToLower(address), ".")
}

func canonicalAll(addresses []string) []string {
	keys := make([]string, len(addresses))
	for i, address := range addresses {
		keys[i] = canonical(address)
	}
	return keys
}

func isIP(address string) bool {
	_, err := netip.ParseAddr(address)
	return err == nil
}
