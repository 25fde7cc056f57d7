package taster

import (
	"errors"
	"slices"
	"strings"
	"time"

	"lintel/cache/fault"
	"lintel/cache/tenant"
)

// Offline judges new documents in its caller's own process, with no cluster. It refuses `fault`, and so
// fires none. It is for one goroutine.
type Offline struct {
	palate palate
	shared []*Shared
}

// NewOffline returns one that knows no shared things yet.
func NewOffline() *Offline { return &Offline{palate: newPalate(fault.Injector{})} }

// Taste judges a document together with the good shared things that came before it. If the verdict
// has Needs or NeedsPrevious, the document was only read alone, and only Errors, Name and Hosts go with those.
func (o *Offline) Taste(name string, document []byte) Verdict {
	verdict := o.palate.tasteStocked(Sample{Name: name, Document: document, Shared: o.shared})
	if !verdict.NeedsPrevious && verdict.Needs == nil {
		if verdict.Errors == nil && tenant.IsShared(name) {
			o.shared = append(o.shared, &Shared{Name: name, Document: verdict.Document})
		}
		return verdict
	}
	doc, err := tenant.ParseWith(tenant.Options{Name: name, Now: time.Now(), RefuseFault: true, CheckScript: CheckScript}, document)
	if masked, ok := errors.AsType[*tenant.MaskedError](err); ok {
		verdict.Name, verdict.NeedsPrevious = masked.Name, true
		verdict.Errors = slices.DeleteFunc(masked.Faults, func(f tenant.FieldError) bool { return strings.Contains(f.Message, tenant.Mask) })
	} else if err != nil {
		verdict.Errors = refuse(err).Errors
	} else {
		verdict.Name, verdict.Hosts = doc.Name, doc.Hosts
	}
	return verdict
}
