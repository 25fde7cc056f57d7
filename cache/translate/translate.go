// Package translate turns a tenant's document into the FlatBuffer that the data plane reads, and
// verifies such buffers.
//
// Every default is filled in here, so that readers have none. For a document that is only a part of
// a tenant, Link does that when it puts the parts together.
//
// It keeps no state, so every function is safe for concurrent use. Translating a valid document
// cannot fail, and always gives the same bytes.
package translate

import (
	flatbuffers "github.com/google/flatbuffers/go"
	"strings"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

// typicalSize spares the builder from growing for most tenants.
const typicalSize = 512

// Tenant translates one revision of a document that tenant.Parse accepted.
func Tenant(doc *tenant.Document, revision uint64) []byte { return Under(Terms{}, doc, revision) }

// Under is Tenant, with a fence or with sealed keys.
func Under(terms Terms, doc *tenant.Document, revision uint64) []byte {
	b := flatbuffers.NewBuilder(typicalSize)
	w := writer{key: terms.Key, fence: optionalString(b, strings.Join(terms.Fence, " "))}
	whole := doc.Profile == "" && !tenant.IsShared(doc.Name)
	name := b.CreateString(doc.Name)
	digest := b.CreateString(tenant.Digest(doc.Canonical()))
	hosts := vector(b, doc.Hosts, (*flatbuffers.Builder).CreateString)
	groupNames := doc.GroupNames()
	groups := vector(b, groupNames, func(b *flatbuffers.Builder, name string) flatbuffers.UOffsetT {
		return w.originGroup(b, name, doc.Group(name), whole)
	})
	var routes, tls flatbuffers.UOffsetT
	if whole || doc.Routes != nil {
		routes = w.routeList(b, doc.Routes, groupNames)
	}
	if doc.TLS != nil {
		tls = w.keyPair(b, doc.TLS.Certificate, doc.TLS.Key)
	}
	clients := clientAuth(b, doc.ClientAuth())
	sets := ruleSets(b, doc)
	actions := edgeActions(b, doc)
	firewall := waf(b, doc.WAF)
	drill := fault(b, doc.Fault)
	blocked := blockOf(b, doc.Block())
	file := manifest(b, doc.Manifest())
	regions := texts(b, doc.Regions())
	total, perClient := limits(b, doc.Limits)
	profile, certificate := optionalString(b, doc.ProfileUsed()), optionalString(b, doc.CertificateUsed())

	fb.TenantStart(b)
	fb.TenantAddRevision(b, revision)
	fb.TenantAddName(b, name)
	fb.TenantAddDigest(b, digest)
	fb.TenantAddHosts(b, hosts)
	fb.TenantAddOriginGroups(b, groups)
	fb.TenantAddRoutes(b, routes)
	fb.TenantAddRuleSets(b, sets)
	fb.TenantAddActions(b, actions)
	fb.TenantAddTls(b, tls)
	fb.TenantAddClientAuth(b, clients)
	writeACME(b, doc.ACME())
	fb.TenantAddWaf(b, firewall)
	fb.TenantAddFault(b, drill)
	fb.TenantAddBlock(b, blocked)
	fb.TenantAddDataset(b, file)
	fb.TenantAddPlacement(b, regions)
	fb.TenantAddShardSize(b, uint16(orZero(doc.ShardSize)))
	fb.TenantAddLimits(b, total)
	fb.TenantAddClientLimits(b, perClient)
	fb.TenantAddProfile(b, profile)
	fb.TenantAddCertificateRef(b, certificate)
	fb.FinishTenantBuffer(b, fb.TenantEnd(b))
	return b.FinishedBytes()
}

func (w writer) routeList(b *flatbuffers.Builder, routes []tenant.Route, groups []string) flatbuffers.UOffsetT {
	if len(routes) == 0 {
		routes = []tenant.Route{{Name: "default"}}
	}
	offsets := make([]flatbuffers.UOffsetT, len(routes))
	for i := range routes {
		offsets[i] = w.route(b, &routes[i], i, groups)
	}
	return b.CreateVectorOfTables(offsets)
}

func (w writer) route(b *flatbuffers.Builder, r *tenant.Route, index int, groups []string) flatbuffers.UOffsetT {
	name := b.CreateString(r.Label(index))
	hosts := vector(b, r.Hosts, (*flatbuffers.Builder).CreateString)
	paths := vector(b, r.Patterns(), (*flatbuffers.Builder).CreateString)
	originPath := optionalString(b, r.OriginPath)
	group := optionalString(b, r.OriginGroup)
	sets := texts(b, r.RuleSets)
	called := optionalString(b, r.Action)
	cache := routeCache(b, r.Cache)
	signing := w.signing(b, r.SignedURLs)

	fb.RouteStart(b)
	fb.RouteAddSigning(b, signing)
	fb.RouteAddCache(b, cache)
	fb.RouteAddName(b, name)
	fb.RouteAddHosts(b, hosts)
	fb.RouteAddPaths(b, paths)
	fb.RouteAddRuleSets(b, sets)
	fb.RouteAddAction(b, called)
	fb.RouteAddOriginPath(b, originPath)
	fb.RouteAddOriginGroupName(b, group)
	b.PrependUint32(groupIndex(r, groups)) // even if it is 0, so that Link can set it in place
	b.Slot(routeOriginGroup)
	fb.RouteAddHttp(b, r.Takes("http"))
	fb.RouteAddHttps(b, r.Takes("https"))
	fb.RouteAddHttpsRedirect(b, r.HTTPSRedirect)
	fb.RouteAddCaseSensitive(b, r.CaseSensitive)
	fb.RouteAddCompress(b, r.Compress)
	return fb.RouteEnd(b)
}

func groupIndex(r *tenant.Route, groups []string) uint32 {
	if i := r.GroupIndex(groups); i >= 0 {
		return uint32(i)
	}
	return fb.NoGroup
}

// written adds a field that the document has, even at its default, since it wins over a profile's.
func written(b *flatbuffers.Builder, slot int, d *tenant.Duration) {
	if d != nil {
		b.PrependInt64(int64(*d))
		b.Slot(slot)
	}
}

// absent is the offset that leaves a field out.
const absent flatbuffers.UOffsetT = 0

func (w writer) keyPair(b *flatbuffers.Builder, chain string, secret tenant.Secret) flatbuffers.UOffsetT {
	if chain == "" {
		return absent
	}
	certificate, key := b.CreateString(chain), b.CreateByteString(w.stored(secret))

	fb.KeyPairStart(b)
	fb.KeyPairAddCertificate(b, certificate)
	fb.KeyPairAddKey(b, key)
	return fb.KeyPairEnd(b)
}

func optionalString(b *flatbuffers.Builder, text string) flatbuffers.UOffsetT {
	if text == "" {
		return absent
	}
	return b.CreateString(text)
}

// vector writes each item, and then the list of them.
func vector[T any](b *flatbuffers.Builder, items []T, write func(*flatbuffers.Builder, T) flatbuffers.UOffsetT) flatbuffers.UOffsetT {
	offsets := make([]flatbuffers.UOffsetT, len(items))
	for i, item := range items {
		offsets[i] = write(b, item)
	}
	return b.CreateVectorOfTables(offsets)
}
