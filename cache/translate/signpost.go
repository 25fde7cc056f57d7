package translate

import (
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
)

// Signpost stands for a revision on a node that may not serve it. It holds nothing else of the document.
type Signpost struct {
	Name, Digest   string
	Revision       uint64
	Hosts, Regions []string
	// Parting is the location of the last entry that the node did serve, or 0, and Since is when it ceased to.
	Parting uint64
	Since   time.Time
}

// Flat returns the signpost as an entry for the cache.
func (s Signpost) Flat() []byte {
	b := flatbuffers.NewBuilder(typicalSize)
	name, digest := b.CreateString(s.Name), b.CreateString(s.Digest)
	hosts, regions := texts(b, s.Hosts), texts(b, s.Regions)

	fb.SignpostStart(b)
	if s.Parting != 0 {
		fb.SignpostAddParting(b, s.Parting)
		fb.SignpostAddSince(b, s.Since.UnixNano())
	}
	signpost := fb.SignpostEnd(b)

	fb.TenantStart(b)
	fb.TenantAddRevision(b, s.Revision)
	fb.TenantAddName(b, name)
	fb.TenantAddDigest(b, digest)
	fb.TenantAddHosts(b, hosts)
	fb.TenantAddPlacement(b, regions)
	fb.TenantAddSignpost(b, signpost)
	fb.FinishTenantBuffer(b, fb.TenantEnd(b))
	return b.FinishedBytes()
}
