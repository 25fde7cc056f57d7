package drill

import (
	"encoding/json"
	"slices"
	"strings"

	"lintel/cache/tenant"
)

// unreachedRate takes the place of a firewall's rate limit, since all of a drill's visitors have one address.
const unreachedRate = 1_000_000

// standIn returns a user's tenant or profile with nothing that leads off this machine: each list
// of origins is the one at url. It names what it keeps, so a field that is added later is left out.
func standIn(d *tenant.Document, url string) *tenant.Document {
	s := &tenant.Document{
		Profile: d.Profile, Hosts: d.Hosts, Routes: d.Routes, RuleSets: d.RuleSets, Actions: d.Actions,
		ShardSize: d.ShardSize, Labels: d.Labels, OriginGroups: map[string]tenant.OriginGroup{},
	}
	for _, name := range d.GroupNames() {
		theirs := d.Group(name)
		group := tenant.OriginGroup{Affinity: theirs.Affinity, Timeout: theirs.Timeout}
		if theirs.Origins != nil {
			group.Origins = originAt(url)
		}
		s.OriginGroups[name] = group
	}
	if d.WAF != nil {
		s.WAF = new(*d.WAF)
		s.WAF.Rules = slices.Clone(d.WAF.Rules)
		for i, rule := range s.WAF.Rules {
			if rule.RateLimit != nil {
				s.WAF.Rules[i].RateLimit = new(*rule.RateLimit)
				s.WAF.Rules[i].RateLimit.Requests = new(unreachedRate)
			}
		}
	}
	return s
}

func originAt(url string) []tenant.Origin {
	var origin tenant.Origin
	_ = origin.URL.UnmarshalText([]byte(url)) // it is an Origin's
	return []tenant.Origin{origin}
}

// tenant returns the stand-in for one of the backup's. Its normal answer is yet to be learned.
func (b *Backup) tenant(e entry, origin *Origin) *Tenant {
	t := &Tenant{Name: e.name, Host: strings.Replace(e.document.Hosts[0], "*", "drill", 1), Origin: origin}
	t.fields = func(url string) (fields object) {
		s, profile := standIn(e.document, url), b.profileOf(e.document)
		// To move to another origin, it must take over the groups that it has from its profile.
		for _, name := range profile.GroupNames() {
			if group := s.OriginGroups[name]; url != origin.URL && profile.Group(name).Origins != nil {
				group.Origins = originAt(url)
				s.OriginGroups[name] = group
			}
		}
		_ = json.Unmarshal(encode(s), &fields) // a document is an object
		return fields
	}
	return t
}

// isPlain reports whether visitors would see a change of its origin at once, and from ordinary workers.
func isPlain(d *tenant.Document) bool {
	for _, rules := range d.RuleSets {
		for _, rule := range rules {
			if slices.ContainsFunc(rule.Then, func(a tenant.Action) bool { return a.Cache != nil }) {
				return false
			}
		}
	}
	return d.ShardSize == nil && len(d.Actions) == 0 && !slices.ContainsFunc(d.Routes, func(r tenant.Route) bool { return r.Cache != nil })
}
