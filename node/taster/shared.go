package taster

import (
	"slices"
	"time"

	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// Shared is a profile or a certificate that has passed a taster.
type Shared struct {
	Name string
	// Document is canonical, or empty if there is no such thing.
	Document []byte

	// A taster fills these in for the first sample that asks.
	parsed *tenant.Document
	flat   []byte
}

// shelf is what one sample has at hand, and what it has missed.
type shelf struct {
	stock   []*Shared
	needs   []string
	profile *Shared // the last that was found
}

// find is a tenant.Lookup.
func (s *shelf) find(name string) *tenant.Document {
	i := slices.IndexFunc(s.stock, func(shared *Shared) bool { return shared.Name == name })
	if i < 0 {
		s.needs = append(s.needs, name)
		return nil
	}
	shared := s.stock[i]
	if shared.parsed == nil && len(shared.Document) > 0 {
		shared.parsed, _ = tenant.ParseAs(name, shared.Document) // it has been admitted, and no date is checked
	}
	if tenant.Folder(name) == tenant.Profiles {
		s.profile = shared
	}
	return shared.parsed
}

// link gives what a worker would load, but for a shared key pair. That was rehearsed when it was
// admitted, loads the same for every tenant, and costs more to load than all the rest.
func (s *shelf) link(doc *tenant.Document, flat []byte) ([]byte, error) {
	switch {
	case doc.Profile == "" && !tenant.IsShared(doc.Name):
		return flat, nil
	case s.profile == nil:
		return translate.Alone(flat)
	case s.profile.flat == nil:
		keyless := *s.profile.parsed
		keyless.TLS = &tenant.TLS{ClientAuth: keyless.ClientAuth()}
		s.profile.flat = translate.Tenant(&keyless, 0)
	}
	return translate.Link(flat, s.profile.flat, nil)
}

// Certificate describes the one that clients are shown.
type Certificate struct {
	// Holder is the tenant, the profile or the certificate in whose document it is.
	Holder   string
	Names    []string
	NotAfter time.Time
}

// Size is an upper bound on what the certificate, which may be nil, takes in a message.
func (c *Certificate) Size() (size int) {
	if c == nil {
		return 0
	}
	for _, name := range c.Names {
		size += len(name) + perItem
	}
	return size + len(c.Holder) + perItem
}

func describe(doc *tenant.Document, at *shelf) Verdict {
	merged := doc.Effective()
	verdict := Verdict{Name: doc.Name, View: merged.View(merged.Canonical())}
	holder := doc
	if name := merged.CertificateUsed(); name != "" {
		holder = at.find(name)
	} else if !doc.TLS.HasCertificate() && doc.Profile != "" {
		holder = at.find(doc.ProfileUsed())
	}
	if leaf := holder.Leaf(); leaf != nil {
		verdict.Certificate = &Certificate{Holder: holder.Name, Names: leaf.Names, NotAfter: leaf.NotAfter}
	}
	return verdict
}
