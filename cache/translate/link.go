package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

// standIn is the host, and the origin's, of a part that is tried alone. No resolver knows it.
const standIn = "stand-in.invalid"

// CertificateOf returns the shared certificate whose key pair a tenant serves, or "". Profile may be nil.
func CertificateOf(own, profile *fb.Tenant) string {
	if profile == nil || own.Tls(nil) != nil || own.CertificateRef() != nil {
		return string(own.CertificateRef())
	}
	return string(profile.CertificateRef())
}

// Link puts a translated tenant together with its profile and the certificate that CertificateOf
// names. Either may be nil. The outcome reads as the merged document's translation would, but has
// the tenant's own digest, and shares no memory with the three.
//
// It fails only on a malformed buffer. Revisions that do not fit each other lose the groups that have
// no origins, and routes to those get fb.NoGroup. A profile or a certificate as own gets stand-ins.
func Link(own, profile, certificate []byte) ([]byte, error) {
	return link(own, profile, certificate, false)
}

// Alone links a translated document without what it uses, and with stand-ins for the hosts and the
// origins that it then lacks, so that all that it does say can be rehearsed.
func Alone(own []byte) ([]byte, error) {
	return link(own, nil, nil, true)
}

func link(own, profile, certificate []byte, alone bool) (linked []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			linked, err = nil, fmt.Errorf("a part of the translated tenant is malformed: %v", cause)
		}
	}()
	foreign := func(part []byte) bool { return len(part) > 0 && !fb.TenantBufferHasIdentifier(part) }
	if len(own) == 0 || foreign(own) || foreign(profile) || foreign(certificate) {
		return nil, errors.New("a buffer is not a translated tenant")
	}
	root := fb.GetRootAsTenant(own, 0)
	b := flatbuffers.NewBuilder(len(own) + len(profile) + len(certificate) + typicalSize)
	l := linker{b: b, root: stack{embed(b, own), embed(b, profile)}, alone: alone || tenant.IsShared(string(root.Name()))}
	l.finish(root, embed(b, certificate))
	return b.FinishedBytes(), nil
}

// linker writes the tables that merge by key. A field that replaces needs only stack.whole.
type linker struct {
	b     *flatbuffers.Builder
	root  stack
	alone bool
}

func (l linker) finish(own *fb.Tenant, certificate layer) {
	b := l.b
	hosts := l.root.whole(tenantHosts)
	if own.HostsLength() == 0 {
		hosts = vector(b, []string{standIn}, (*flatbuffers.Builder).CreateString)
	}
	names, groups := l.groups(own)
	routes := l.root.whole(tenantRoutes)
	if routes == absent {
		routes = writer{}.routeList(b, nil, nil)
	}
	pairs := l.root
	if own.CertificateRef() != nil {
		pairs[1] = layer{}
	}
	tls := cmp.Or(pairs.whole(tenantTLS), stack{certificate}.whole(tenantTLS))
	sets := l.ruleSets(own)
	actions := l.edgeActions(own)
	firewall := l.waf()
	drill := l.fault()
	file := linkedManifest(b, own)
	total, perClient := l.limits(tenantLimits), l.limits(tenantClientLimits)

	fb.TenantStart(b)
	fb.TenantAddRevision(b, own.Revision())
	fb.TenantAddName(b, l.root.whole(tenantName))
	fb.TenantAddDigest(b, l.root.whole(tenantDigest))
	fb.TenantAddHosts(b, hosts)
	fb.TenantAddOriginGroups(b, groups)
	fb.TenantAddRoutes(b, routes)
	fb.TenantAddRuleSets(b, sets)
	fb.TenantAddActions(b, actions)
	fb.TenantAddTls(b, tls)
	fb.TenantAddClientAuth(b, l.root.whole(tenantClientAuth))
	fb.TenantAddAcme(b, l.root.byte(tenantACME) != 0)
	fb.TenantAddWaf(b, firewall)
	fb.TenantAddFault(b, drill)
	fb.TenantAddDataset(b, file)
	fb.TenantAddPlacement(b, l.root.whole(tenantPlacement))
	fb.TenantAddShardSize(b, l.root.uint16(tenantShardSize))
	fb.TenantAddLimits(b, total)
	fb.TenantAddClientLimits(b, perClient)
	fb.FinishTenantBuffer(b, fb.TenantEnd(b))

	linked := fb.GetRootAsTenant(b.FinishedBytes(), 0)
	var route fb.Route
	for i := range linked.RoutesLength() {
		linked.Routes(&route, i)
		route.MutateOriginGroup(groupIndex(&tenant.Route{OriginGroup: string(route.OriginGroupName())}, names))
	}
}

// groups writes the origin groups in the order of their names.
func (l linker) groups(own *fb.Tenant) (names []string, list flatbuffers.UOffsetT) {
	stacks := map[string]stack{}
	for depth, part := range l.root {
		if part.table.Bytes == nil {
			continue
		}
		var t fb.Tenant
		var g fb.OriginGroup
		t.Init(part.table.Bytes, part.table.Pos)
		for i := range t.OriginGroupsLength() {
			t.OriginGroups(&g, i)
			name := string(g.Name())
			s := stacks[name]
			s[depth] = part.at(g.Table().Pos)
			stacks[name] = s
		}
	}
	if l.alone {
		addExpected(stacks, own)
	} else {
		maps.DeleteFunc(stacks, func(_ string, s stack) bool { return s.whole(groupOrigins) == absent })
	}
	names = slices.Sorted(maps.Keys(stacks))
	return names, vector(l.b, names, func(_ *flatbuffers.Builder, name string) flatbuffers.UOffsetT { return l.group(name, stacks[name]) })
}

// addExpected adds the groups that a part leaves to another.
func addExpected(stacks map[string]stack, own *fb.Tenant) {
	expected := append(namedByRules(own, (*fb.Action).OriginGroup), tenant.DefaultGroup)
	var route fb.Route
	for i := range own.RoutesLength() {
		own.Routes(&route, i)
		expected = append(expected, cmp.Or(string(route.OriginGroupName()), tenant.DefaultGroup))
	}
	for _, name := range expected {
		if _, has := stacks[name]; !has {
			stacks[name] = stack{}
		}
	}
}

func (l linker) group(called string, s stack) flatbuffers.UOffsetT {
	b := l.b
	name, origins, check := b.CreateString(called), s.whole(groupOrigins), absent
	if origins == absent {
		origins = vector(b, []tenant.Origin{{URL: tenant.OriginURL{Host: standIn, Port: 80}}}, writer{}.origin)
	} else if p, probed := s.inner(groupProbe); probed {
		check = probe(b, withProbeDefaults(tenant.Probe{
			Path: string(p.text(probePath)), Interval: p.duration(probeInterval), Timeout: p.duration(probeTimeout),
		}))
	}

	fb.OriginGroupStart(b)
	written(b, groupLatencyBand, s.duration(groupLatencyBand))
	written(b, groupTimeout, s.duration(groupTimeout))
	fb.OriginGroupAddName(b, name)
	fb.OriginGroupAddOrigins(b, origins)
	fb.OriginGroupAddProbe(b, check)
	fb.OriginGroupAddAffinity(b, s.byte(groupAffinity) != 0)
	return fb.OriginGroupEnd(b)
}

func (l linker) fault() flatbuffers.UOffsetT {
	s, present := l.root.inner(tenantFault)
	if !present {
		return absent
	}
	fb.FaultStart(l.b)
	written(l.b, faultAfter, s.duration(faultAfter))
	fb.FaultAddKind(l.b, fb.FaultKind(s.byte(faultKind)))
	fb.FaultAddWhen(l.b, fb.FaultPoint(s.byte(faultWhen)))
	return fb.FaultEnd(l.b)
}
