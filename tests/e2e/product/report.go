package product

import (
	"regexp"
	"slices"
	"strings"
)

var blockOfReport = regexp.MustCompile(`(?m)^(?:ERROR|WARNING|UNKNOWN) \S+ on (.*)\n(?:  .*\n)+`)

// Accounts returns the blocks of a playbook's report that name a host, in order, each as one line.
func Accounts(output, host string) []string {
	var accounts []string
	for _, match := range blockOfReport.FindAllStringSubmatch(output, -1) {
		if slices.Contains(strings.Fields(strings.ReplaceAll(match[1], ",", " ")), host) {
			accounts = append(accounts, strings.Join(strings.Fields(strings.ReplaceAll(match[0], "\n  |   ", " ")), " "))
		}
	}
	return accounts
}

// Account is the first of Accounts, or "".
func Account(output, host string) string { return append(Accounts(output, host), "")[0] }
