package posture

import (
	"fmt"
	"slices"
	"strings"

	"lintel/cache/tenant"
	"lintel/node/plural"
)

func nameOf(f Finding) string  { return f.Name }
func groupOf(f Finding) string { return f.Name + " (" + f.Group + ")" }

func (t Tally) list(describe func(Finding) string) string {
	names := make([]string, len(t.First))
	for i, finding := range t.First {
		names[i] = describe(finding)
	}
	return some(names, t.Count)
}

func (t Tally) blame(found string) Part {
	p := Part{Status: NotMet, Found: found, Count: t.Count}
	for _, finding := range t.First {
		p.Names = append(p.Names, finding.Name)
	}
	p.Names = slices.Compact(p.Names)
	return p
}

// commands gives each once, since findings may share a profile.
func (t Tally) commands(mend func(Finding) string) (commands []string) {
	for _, finding := range t.First {
		if command := mend(finding); !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

// shortfall is a sentence to end a finding with, if there may be more to find.
func (c Census) shortfall() string {
	if !c.Cut {
		return ""
	}
	return fmt.Sprintf(" Only %d of %s were read in the %v allowed.", c.Read, plural.Of(c.Total, "tenant"), censusTime)
}

func (f Facts) unread() Part {
	return Part{
		Status: NotEvaluated, Found: "Nothing is wrong so far." + f.Tenants.shortfall(),
		Fix: "Ask again, now that more of the state is in memory, or ask a node that is less busy.", Cost: "None.", Commands: f.askAgain(),
	}
}

// ifAllRead lets a part in which nothing was found be met only if everything was looked at.
func (f Facts) ifAllRead(found string) Part {
	switch unknown := f.Tenants.Unknown; {
	case f.Tenants.Cut:
		return f.unread()
	case unknown.Count > 0:
		p := unknown.blame(fmt.Sprintf("Documents that were stored with no outline to judge them by: %d (%s).", unknown.Count, unknown.list(nameOf)))
		p.Status, p.Fix, p.Cost = NotEvaluated, "Each gets one at its next change or renewal.", "A rollout each."
		return p
	}
	return Part{Status: Met, Found: found}
}

func (f Facts) origins() Part {
	single := f.Tenants.SingleOrigin
	if single.Count == 0 {
		return f.ifAllRead(fmt.Sprintf("Tenants with a group of fewer than two enabled origins: 0 of %d.", f.Tenants.Read))
	}
	p := single.blame(fmt.Sprintf("Tenants with a group of fewer than two enabled origins: %d of %d: %s.%s",
		single.Count, f.Tenants.Read, single.list(groupOf), f.Tenants.shortfall()))
	p.Fix, p.Cost = "Add an origin that would not fail with the first, unless that is a load balancer already.", "A second server for each, and a rollout."
	p.Commands = single.commands(func(t Finding) string {
		program := fmt.Sprintf(`.origin_groups[%q].origins += ["<ORIGIN_URL>"]`, t.Group)
		if t.Group == tenant.DefaultGroup {
			program = `(if .origins then .origins else .origin_groups.default.origins end) += ["<ORIGIN_URL>"]`
		}
		return f.edit(t.Holder, program)
	})
	return p
}

func (f Facts) probes() Part {
	unprobed := f.Tenants.Unprobed
	if unprobed.Count == 0 {
		return f.ifAllRead(fmt.Sprintf("Origin groups without a probe: 0 of %d.", f.Tenants.Groups))
	}
	p := unprobed.blame(fmt.Sprintf("Origin groups without a probe: %d of %d: %s.%s", unprobed.Count, f.Tenants.Groups, unprobed.list(groupOf), f.Tenants.shortfall()))
	p.Fix = "Give each a probe. Without one, an origin that answers 5xx keeps its traffic."
	p.Cost = "A rollout, and a request from each node to each origin at every interval while the tenant has traffic."
	p.Commands = unprobed.commands(func(t Finding) string {
		return f.edit(t.Holder, fmt.Sprintf(`.origin_groups[%q].probe = {path: "<HEALTH_PATH>"}`, t.Group))
	})
	return p
}

func (f Facts) certificates() Part {
	expiring, failing := f.Tenants.Expiring, f.Tenants.FailingOrders
	if expiring.Count+failing.Count == 0 {
		return f.ifAllRead(fmt.Sprintf("Certificates near expiry: 0 of %d. No order is failing.", f.Tenants.Certificates))
	}
	found := fmt.Sprintf("Certificates near expiry: %d of %d", expiring.Count, f.Tenants.Certificates)
	if expiring.Count > 0 {
		found += ": " + expiring.list(func(c Finding) string {
			if c.Expires.Before(f.Now) {
				return fmt.Sprintf("%s (expired %s ago)", c.Name, span(f.Now.Sub(c.Expires)))
			}
			return fmt.Sprintf("%s (%s left)", c.Name, span(c.Expires.Sub(f.Now)))
		})
	}
	found += fmt.Sprintf(". Orders that are failing: %d", failing.Count)
	if len(failing.First) > 0 {
		found += ": " + failing.list(func(c Finding) string { return fmt.Sprintf("%s (%.200s)", tenant.ShortName(c.Name), c.Error) })
	}
	all := Tally{Count: expiring.Count + failing.Count, First: first(slices.Concat(expiring.First, failing.First))}
	p := all.blame(found + "." + f.Tenants.shortfall())
	p.Fix = "Replace an imported certificate. For an issued one, mend what its tenant's status says, and have the cluster try again."
	p.Cost, p.Commands = "A rollout each.", all.commands(f.renew)
	return p
}

func (f Facts) renew(c Finding) string {
	switch tenant.Folder(c.Name) {
	case tenant.Issued: // sending acme again ends every back-off; a failed GET must not send null, which would remove it
		return strings.Join([]string{f.curl("GET", "/v1/policy"), "jq 'select(.acme) | {acme}'", f.curl("PATCH", "/v1/policy", "--data-binary @-")}, " | ")
	case tenant.Certificates:
		return "cat <CERTIFICATE_FILE> <KEY_FILE> | " + f.store(c.Name)
	}
	return f.edit(c.Name, ".tls += {$certificate, $key}", "--rawfile certificate <CERTIFICATE_FILE> --rawfile key <KEY_FILE>")
}
