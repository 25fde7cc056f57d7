package taster

import (
	"errors"
	"fmt"
	"time"

	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy"
)

// Sample is a document to be tasted.
type Sample struct {
	// Name is the tenant's. If it is empty, the document must carry its own.
	Name string
	// Revision is 0 for a document that has none yet.
	Revision uint64
	Document []byte
	// Previous is the tenant's wanted document, unmasked, or "{}" if it has none. It is needed only
	// after a verdict of NeedsPrevious.
	Previous []byte
	// Comparison, if set, asks for a Contrast with Previous instead of a judgement.
	Comparison *Comparison
}

// Size is about what the sample takes in a message.
func (s Sample) Size() int {
	return len(s.Name) + len(s.Document) + len(s.Previous) + s.Comparison.size()
}

// Verdict is what a taster made of a sample.
type Verdict struct {
	// Errors is empty if the document is good. Only then are the other fields set.
	Errors tenant.Errors
	// NeedsPrevious says that there is no verdict yet, because the document holds masked secrets.
	// Only Name is set with it. The sample is to be tasted again, with Previous.
	NeedsPrevious bool

	Name string
	// Digest is the hex SHA-256 of Document.
	Digest string
	Hosts  []string
	Labels map[string]string
	// Document is the canonical form: one line of JSON, without the name.
	Document []byte
	// View is Document as it may be shown, with any secrets masked.
	View []byte
	// Flat is the translated tenant, if the sample has a revision.
	Flat []byte
	// Contrast answers a Comparison. Only Name is set with it.
	Contrast *Contrast
}

func taste(sample Sample, faults fault.Injector) Verdict {
	if sample.Comparison != nil {
		return compare(sample)
	}
	options := tenant.Options{Name: sample.Name, Previous: sample.Previous}
	// A stored revision must load on a new node, or in a rollback, after its certificate has expired.
	admission := sample.Revision == 0
	if admission {
		options.Now, options.RefuseFault = time.Now(), !faults.Allowed
	}
	doc, err := tenant.ParseWith(options, sample.Document)
	if masked, ok := errors.AsType[*tenant.MaskedError](err); ok && admission && len(sample.Previous) == 0 {
		return Verdict{Name: masked.Name, NeedsPrevious: true}
	}
	if err != nil {
		return refuse(err)
	}
	flat := translate.Tenant(doc, sample.Revision)
	if err := translate.Verify(flat); err != nil {
		return refuse(err)
	}
	drill := faults.Arm(fb.GetRootAsTenant(flat, 0))
	drill.At(fault.Taste)
	if err := proxy.Rehearse(flat, fault.Injector{}); err != nil {
		return refuse(fmt.Errorf("a worker could not serve the document: %w", err))
	}
	drill.At(fault.Release)

	canonical := doc.Canonical()
	verdict := Verdict{
		Name:     doc.Name,
		Digest:   tenant.Digest(canonical),
		Hosts:    doc.Hosts,
		Labels:   doc.Labels,
		Document: canonical,
		View:     doc.View(canonical),
	}
	if sample.Revision > 0 {
		verdict.Flat = flat
	}
	return verdict
}

func refuse(err error) Verdict {
	var faults tenant.Errors
	if !errors.As(err, &faults) {
		faults = tenant.Errors{{Line: 1, Message: err.Error()}}
	}
	return Verdict{Errors: faults}
}
