package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/raftfsm"
)

// maxStatusHosts bounds the hosts in a status.
const maxStatusHosts = 1000

// The states of a host that the queue of certificates does not know.
const (
	acmeOff     raftfsm.IssuanceState = "off"
	noDirectory raftfsm.IssuanceState = "no_directory"
)

// describeHosts puts first those that have an error, then those that wait. It gives a source only for issued certificates.
func describeHosts(v raftfsm.View, name string, wanted raftfsm.Revision, now time.Time) []api.HostCertificate {
	if !v.UsesACME(wanted) {
		hosts := make([]api.HostCertificate, min(len(wanted.Hosts), maxStatusHosts))
		for i := range hosts {
			hosts[i] = api.HostCertificate{Host: wanted.Hosts[i], State: acmeOff}
		}
		return hosts
	}
	hosts, orders, hold := make([]api.HostCertificate, len(wanted.Hosts)), v.Policy().ACME.Orders(), v.Account().Hold
	for i, host := range wanted.Hosts {
		h := api.HostCertificate{Host: host, State: raftfsm.Queued}
		record, known := v.Issuance(host)
		if known && record.Tenant == name {
			h.State, h.Error, h.NextTry = record.State, record.Error, record.NextTry
		}
		if now.Before(record.Held.NotAfter) {
			h.Source, h.NotAfter = "acme", record.Held.NotAfter
		}
		switch ineligible := tenant.CheckIssuable(host); {
		case ineligible != nil:
			h.State, h.Error, h.NextTry = raftfsm.Ineligible, ineligible.Error(), time.Time{}
		case !orders:
			h.State, h.Error, h.NextTry = noDirectory, "nothing is ordered until an operator sets acme.directory in the policy", time.Time{}
		case h.State == raftfsm.Deploying:
			h.Error, h.NextTry = "", time.Time{}
		case hold.Until.After(now) && hold.Until.After(h.NextTry):
			h.Error, h.NextTry = hold.Reason, hold.Until
		}
		h.NextTry = h.NextTry.UTC()
		hosts[i] = h
	}
	slices.SortStableFunc(hosts, func(a, b api.HostCertificate) int { return cmp.Compare(ease(a), ease(b)) })
	return hosts[:min(len(hosts), maxStatusHosts)]
}

func ease(h api.HostCertificate) int {
	switch {
	case h.Error != "":
		return 0
	case h.State != raftfsm.Issued:
		return 1
	}
	return 2
}

// addSources says what serves the hosts that have no issued certificate.
func addSources(hosts []api.HostCertificate, certificates []api.Certificate, now time.Time) {
	if len(certificates) == 0 {
		return
	}
	c, covered := certificates[0], map[string]bool{}
	for _, name := range c.Names {
		covered[name] = true
	}
	for i := range hosts {
		h := &hosts[i]
		switch _, parent, _ := strings.Cut(h.Host, "."); {
		case h.Source != "":
		case h.State == acmeOff || (covered[h.Host] || covered["*."+parent]) && now.Before(c.NotAfter):
			h.Source, h.NotAfter = c.Source, c.NotAfter
		default:
			h.Source = "cluster"
		}
	}
}
