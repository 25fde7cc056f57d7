package tenant

import (
	"cmp"
	"maps"
)

// Lookup finds a shared thing by its whole name, or returns nil.
type Lookup func(name string) *Document

// Effective returns the document with its profile merged in, if it was parsed with Options.Shared.
// A certificate_ref stays a reference.
func (d *Document) Effective() *Document { return cmp.Or(d.effective, d) }

// merged lays the document over a profile: maps merge by key, lists replace, and the document wins.
// translate.Link does the same to their FlatBuffers, so a new field needs a line in both.
func (d *Document) merged(profile *Document) *Document {
	m := &Document{
		Name:         d.Name,
		Hosts:        d.Hosts,
		Placement:    d.Placement,
		Origins:      listOr(d.Origins, profile.Origins),
		OriginGroups: mergeMaps(d.OriginGroups, profile.OriginGroups, mergeGroups),
		Routes:       listOr(d.Routes, profile.Routes),
		RuleSets:     mergeMaps(d.RuleSets, profile.RuleSets, func(own, _ []Rule) []Rule { return own }),
		Actions:      mergeMaps(d.Actions, profile.Actions, func(own, _ EdgeAction) EdgeAction { return own }),
		TLS:          mergeObjects(d.TLS, profile.TLS, mergeTLS),
		Limits:       mergeObjects(d.Limits, profile.Limits, mergeLimits),
		WAF:          mergeObjects(d.WAF, profile.WAF, mergeWAFs),
		ShardSize:    cmp.Or(d.ShardSize, profile.ShardSize),
		Labels:       mergeMaps(d.Labels, profile.Labels, func(own, _ string) string { return own }),
		Fault:        mergeObjects(d.Fault, profile.Fault, mergeFaults),
		hasSecrets:   d.hasSecrets || profile.hasSecrets,
	}
	// The default group's origins have two spellings, and either replaces both.
	if group := m.OriginGroups[DefaultGroup]; d.Origins != nil && group.Origins != nil {
		group.Origins = nil
		m.OriginGroups[DefaultGroup] = group
	} else if group.Origins != nil {
		m.Origins = nil
	}
	return m
}

func mergeGroups(own, under OriginGroup) OriginGroup {
	return OriginGroup{
		Origins:     listOr(own.Origins, under.Origins),
		Probe:       mergeObjects(own.Probe, under.Probe, mergeProbes),
		LatencyBand: cmp.Or(own.LatencyBand, under.LatencyBand),
		Affinity:    cmp.Or(own.Affinity, under.Affinity),
		Timeout:     cmp.Or(own.Timeout, under.Timeout),
	}
}

// mergeTLS takes the certificate whole from one or the other.
func mergeTLS(own, under TLS) TLS {
	if !own.HasCertificate() {
		own.Certificate, own.Key, own.CertificateRef, own.leaf = under.Certificate, under.Key, under.CertificateRef, under.leaf
	}
	own.ClientAuth = cmp.Or(own.ClientAuth, under.ClientAuth)
	own.ACME = cmp.Or(own.ACME, under.ACME)
	return own
}

func mergeProbes(own, under Probe) Probe {
	return Probe{Path: cmp.Or(own.Path, under.Path), Interval: cmp.Or(own.Interval, under.Interval), Timeout: cmp.Or(own.Timeout, under.Timeout)}
}

func mergeFaults(own, under Fault) Fault {
	own.After = cmp.Or(own.After, under.After)
	return own
}

func mergeLimits(own, under Limits) Limits {
	both := mergeAllowances(own.Total(), under.Total())
	return Limits{
		RequestsPerSecond: both.RequestsPerSecond, Burst: both.Burst, Connections: both.Connections, RequestsInFlight: both.RequestsInFlight,
		PerClient: mergeObjects(own.PerClient, under.PerClient, mergeAllowances),
	}
}

func mergeAllowances(own, under Allowance) Allowance {
	return Allowance{
		RequestsPerSecond: cmp.Or(own.RequestsPerSecond, under.RequestsPerSecond),
		Burst:             cmp.Or(own.Burst, under.Burst),
		Connections:       cmp.Or(own.Connections, under.Connections),
		RequestsInFlight:  cmp.Or(own.RequestsInFlight, under.RequestsInFlight),
	}
}

func listOr[T any](own, under []T) []T {
	if own == nil {
		return under
	}
	return own
}

func mergeObjects[T any](own, under *T, merge func(own, under T) T) *T {
	if own == nil || under == nil {
		return cmp.Or(own, under)
	}
	return new(merge(*own, *under))
}

// mergeMaps returns a map of its own, or nil.
func mergeMaps[T any](own, under map[string]T, merge func(own, under T) T) map[string]T {
	if len(under) == 0 {
		return maps.Clone(own)
	}
	all := maps.Clone(under)
	for key, value := range own {
		all[key] = merge(value, under[key])
	}
	return all
}

// checkMerged checks what a document, good in itself, says together with the things that it uses.
func (d *Document) checkMerged(r *report, root *place) {
	if d.Profile != "" {
		r.profile = root.field("profile")
		profile := lookUp(r, r.profile, d.ProfileUsed())
		if profile == nil {
			return
		}
		d.effective = d.merged(profile)
		root = &place{line: root.line, node: root.node, under: profile.tree}
		d.effective.checkWhole(r, root)
	}

	whole, at := d.Effective(), root.field("tls")
	at.inherited = !d.TLS.HasCertificate()
	if name := whole.CertificateUsed(); name != "" {
		at = at.field("certificate_ref")
		if certificate := lookUp(r, at, name); certificate != nil {
			certificate.TLS.checkShared(r, at, whole)
		}
	} else if at.inherited && whole.TLS.HasCertificate() {
		whole.TLS.checkShared(r, at.field("certificate"), whole)
	} else if d.Profile != "" && whole.TLS != nil {
		whole.TLS.checkCoverage(r, at.field("certificate"), whole.toCover())
	}
}

func (t *TLS) checkShared(r *report, at *place, whole *Document) {
	t.checkCoverage(r, at, whole.toCover())
	if acme := whole.ACME(); acme == nil || !*acme { // or else issued certificates take over from it
		checkExpiry(r, at, t.leaf.NotAfter)
	}
}

func lookUp(r *report, at *place, name string) *Document {
	found := r.shared(name)
	if found == nil {
		r.fault(at, "there is no %s %s: it was never stored, or has been deleted; PUT it to /v1/%s first", Noun(name), quote(ShortName(name)), name)
	}
	return found
}

// checkWhole makes the checks that had to wait for the profile.
func (d *Document) checkWhole(r *report, root *place) {
	if len(d.Labels) > maxLabels {
		r.fault(root.field("labels"), "has %d entries with the profile's; the limit is %d", len(d.Labels), maxLabels)
	}
	d.Limits.checkBursts(r, root)
	d.WAF.checkProtects(r, root)
	d.checkRuleSets(r, root, true)
	d.checkActions(r, root, true)
	if !d.checkGroups(r, root, true) {
		return
	}
	if d.Routes == nil {
		d.checkImpliedRoute(r, root)
	}
	groups, list := d.GroupNames(), root.field("routes")
	for i := range d.Routes {
		if route := &d.Routes[i]; route.OriginGroup != "" || !d.answersAll(route) {
			route.checkGroup(r, list.item(i).field("origin_group"), groups)
		}
	}
}
