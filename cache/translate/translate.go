// Package translate turns a tenant's document into the FlatBuffer that the data plane reads, and
// verifies such buffers.
//
// It keeps no state, so every function is safe for concurrent use. Translating a valid document
// cannot fail, and always gives the same bytes.
package translate

import (
	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

// defaultGroup is the origin group that a document's `origins` become.
const defaultGroup = "default"

// typicalSize spares the builder from growing for most tenants.
const typicalSize = 512

// Tenant translates one revision of a document that tenant.Parse accepted.
func Tenant(doc *tenant.Document, revision uint64) []byte {
	b := flatbuffers.NewBuilder(typicalSize)
	name := b.CreateString(doc.Name)
	digest := b.CreateString(tenant.Digest(doc.Canonical()))
	hosts := vector(b, doc.Hosts, (*flatbuffers.Builder).CreateString)
	groups := b.CreateVectorOfTables([]flatbuffers.UOffsetT{originGroup(b, defaultGroup, doc.Origins)})

	fb.TenantStart(b)
	fb.TenantAddRevision(b, revision)
	fb.TenantAddName(b, name)
	fb.TenantAddDigest(b, digest)
	fb.TenantAddHosts(b, hosts)
	fb.TenantAddOriginGroups(b, groups)
	fb.FinishTenantBuffer(b, fb.TenantEnd(b))
	return b.FinishedBytes()
}

func originGroup(b *flatbuffers.Builder, groupName string, members []tenant.Origin) flatbuffers.UOffsetT {
	name := b.CreateString(groupName)
	origins := vector(b, members, origin)

	fb.OriginGroupStart(b)
	fb.OriginGroupAddName(b, name)
	fb.OriginGroupAddOrigins(b, origins)
	return fb.OriginGroupEnd(b)
}

func origin(b *flatbuffers.Builder, o tenant.Origin) flatbuffers.UOffsetT {
	host := b.CreateString(o.URL.Host)

	fb.OriginStart(b)
	fb.OriginAddHost(b, host)
	fb.OriginAddPort(b, o.URL.Port)
	fb.OriginAddTls(b, o.URL.TLS)
	return fb.OriginEnd(b)
}

// vector writes each item, and then the list of them.
func vector[T any](b *flatbuffers.Builder, items []T, write func(*flatbuffers.Builder, T) flatbuffers.UOffsetT) flatbuffers.UOffsetT {
	offsets := make([]flatbuffers.UOffsetT, len(items))
	for i, item := range items {
		offsets[i] = write(b, item)
	}
	return b.CreateVectorOfTables(offsets)
}
