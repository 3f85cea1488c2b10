package diagnosis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"nodejoin/internal/anonymize"
	"nodejoin/internal/approver"
	"nodejoin/internal/finding"
)

// Anonymous is a snapshot without a site's names and addresses.
type Anonymous struct {
	// Text is the file, and Verdict is what that file comes to.
	Text    string
	Verdict Verdict
	// Hosts gives the new name of each host and Node, by its real one.
	Hosts map[string]string
}

// Anonymize returns an error unless the copy, when it is read back, has the same findings and nothing that was to be replaced.
func Anonymize(s Snapshot, key anonymize.Key) (Anonymous, error) {
	_, copied, err := readBack(s)
	if err != nil {
		return Anonymous{}, err
	}
	known := anonymize.Known{Hosts: s.allHostNames()}
	for _, kind := range finding.Catalog() {
		known.Terms = append(known.Terms, kind.ID)
	}
	mapping := anonymize.New(key, &copied, known)
	mapping.Apply(&copied)
	copied.rekeyHeartbeats(s)

	text, copied, err := readBack(copied)
	if err == nil {
		err = mapping.Check(&copied, text)
	}
	if err != nil {
		return Anonymous{}, err
	}
	a := Anonymous{Text: text, Verdict: Judge(copied), Hosts: map[string]string{}}
	for _, name := range append(s.inventoryNames(), s.nodeNames()...) {
		a.Hosts[finding.Printable(name)] = finding.Printable(mapping.Text(name))
	}
	if err := sameFindings(Judge(s).Findings, a.Verdict.Findings, a.Hosts); err != nil {
		return Anonymous{}, err
	}
	return a, nil
}

func readBack(s Snapshot) (text string, copied Snapshot, err error) {
	if text, err = Encode(s); err != nil {
		return "", copied, err
	}
	if copied, err = parse([]byte(text)); err != nil {
		err = fmt.Errorf("the copy %w", err)
	}
	return text, copied, err
}

// allHostNames adds what the hosts call themselves, and what the API calls them.
func (s Snapshot) allHostNames() []string {
	names := s.inventoryNames()
	for _, h := range s.Hosts {
		if names = append(names, h.Claims...); h.Look.Facts != nil {
			names = append(names, h.Look.Facts.Hostname, h.Look.Facts.FQDN, h.Look.Facts.Predicted().Name)
		}
	}
	for _, h := range s.LeftOut {
		names = append(names, h.Claims...)
	}
	return append(names, s.nodeNames()...)
}

func (s Snapshot) nodeNames() (names []string) {
	if s.API == nil {
		return nil
	}
	for _, n := range slices.Concat(s.API.Nodes, s.API.Approvals.OtherNodes) {
		names = append(names, n.Name)
	}
	for _, n := range s.API.Approvers.Roster.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// rekeyHeartbeats is for a master whose name no label can hold, and whose heartbeat is therefore under a hash of it.
func (s Snapshot) rekeyHeartbeats(original Snapshot) {
	if s.API == nil || s.Cluster == nil {
		return
	}
	for i, beat := range original.API.Approvers.Heartbeats.Masters {
		if j := slices.IndexFunc(original.Cluster.Asked, func(a Asked) bool { return approver.MasterKey(a.Host) == beat.Master }); j >= 0 {
			s.API.Approvers.Heartbeats.Masters[i].Master = approver.MasterKey(s.Cluster.Asked[j].Host)
		}
	}
}

// sameFindings passes over the order, which goes by names in places.
func sameFindings(want, got []finding.Finding, renamed map[string]string) error {
	outline := func(f finding.Finding, hosts []string) string {
		return fmt.Sprint(f.Severity, " ", f.ID, slices.Sorted(slices.Values(hosts)), len(f.Remedy))
	}
	missing := map[string]int{}
	for _, f := range got {
		missing[outline(f, f.Hosts)]--
	}
	for _, f := range want {
		var hosts []string
		for _, name := range f.Hosts {
			hosts = append(hosts, cmp.Or(renamed[name], name))
		}
		if missing[outline(f, hosts)]++; missing[outline(f, hosts)] > 0 {
			return errors.New("the copy would lack the finding " + f.ID)
		}
	}
	for _, f := range got {
		if missing[outline(f, f.Hosts)] < 0 {
			return errors.New("the copy would have the new finding " + f.ID)
		}
	}
	return nil
}
