package taster

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lintel/cache/dataset"
	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/cache/vault"
	"lintel/proxy"
	"lintel/proxy/block"
)

// Purpose says what is asked of a sample that has no revision.
type Purpose uint8

// The purposes. All but the first are for a canonical document, which has been admitted before.
const (
	// Admit judges a new document.
	Admit Purpose = iota
	// Recheck judges whether it fits the shared things beside it. Only Name or Errors come back.
	Recheck
	// Describe asks for the View of the merged document, and for its Certificate.
	Describe
	// Readmit is Admit for one from a backup, whose certificate may since have expired.
	Readmit
)

// Sample is a document to be tasted.
type Sample struct {
	// Name is the tenant's, or a shared thing's. If it is empty, the document must carry its own.
	Name string
	// Revision is 0 for a document that has none yet. One that has is tasted without what it uses.
	Revision uint64
	Purpose  Purpose
	Document []byte
	// Shared is what the document uses, directly or through its profile. Samples that point at the
	// same one have it sent and parsed once.
	Shared []*Shared
	// Previous is the tenant's wanted document, unmasked, or "{}" if it has none. It is needed only
	// after a verdict of NeedsPrevious.
	Previous []byte
	// Comparison, if set, asks for a Contrast with Previous instead of a judgement.
	Comparison *Comparison
	// Fence is the revision's, or that of the caller who sent a new document.
	Fence []string
	// File, if set, is all of the sample.
	File *File

	key *vault.Key // its parcel's
}

// Size is about what the sample takes in a message, leaving Shared aside.
func (s Sample) Size() int {
	return len(s.Name) + len(s.Document) + len(s.Previous) + s.Comparison.size() + len(strings.Join(s.Fence, " "))
}

// Verdict is what a taster made of a sample.
type Verdict struct {
	// Errors is empty if the document is good. Only then are the other fields set.
	Errors tenant.Errors
	// NeedsPrevious says that there is no verdict yet, because the document holds masked secrets.
	// Only Name is set with it. The sample is to be tasted again, with Previous.
	NeedsPrevious bool
	// Needs, alone, likewise names what the sample's Shared lacks.
	Needs []string

	Name string
	// Digest is the hex SHA-256 of Document, before any sealing.
	Digest string
	Hosts  []string
	// Labels and Uses are the document's own, not its profile's.
	Labels map[string]string
	Uses   []string
	// ACME is "true" or "false" if the document itself says whether its certificates are automatic.
	ACME string
	// Outline is a tenant.Outline as text, if the sample has no revision.
	Outline string
	// Caches says that the document itself has a cache section.
	Caches bool
	Block  Block
	// Regions is its placement, and RegionsAt where the document has that.
	Regions   []string
	RegionsAt tenant.FieldError
	// Document is the canonical form: one line of JSON, without the name. It is sealed if it has secrets.
	Document []byte
	// View is Document as it may be shown, with any secrets masked.
	View []byte
	// Flat is the translated tenant, if the sample has a revision.
	Flat []byte
	// Contrast answers a Comparison. Only Name is set with it.
	Contrast *Contrast
	// Certificate is nil for a tenant that leaves its certificates to the cluster's authority.
	Certificate *Certificate
	// SourceFile is the digest of the file that a dataset's manifest describes.
	SourceFile string

	// Dataset answers a File, unless Errors does, or Trouble, which is the machine's.
	Dataset dataset.Summary
	Trouble string
}

// palate tastes one sample at a time.
type palate struct {
	faults fault.Injector
	stage  proxy.Stage
}

func newPalate(faults fault.Injector) palate { return palate{faults, proxy.NewStage()} }

func (p palate) tasteStocked(sample Sample) Verdict {
	if sample.HasFile() {
		return compile(*sample.File)
	}
	if err := sample.open(); err != nil {
		return refuse(err)
	}
	at := &shelf{stock: sample.Shared}
	verdict := p.judge(sample, at)
	if at.needs != nil {
		return Verdict{Needs: at.needs}
	}
	return verdict
}

func (p palate) judge(sample Sample, at *shelf) Verdict {
	if sample.Comparison != nil {
		return compare(p.stage, sample, at)
	}
	options := tenant.Options{Name: sample.Name, Previous: sample.Previous}
	if sample.Revision == 0 {
		options.Shared = at.find
	}
	// A stored revision must load on a new node, or in a rollback, after its certificate has expired.
	admission := sample.isNew() && sample.Purpose == Admit
	if admission {
		options.Now, options.RefuseFault = time.Now(), !p.faults.Allowed
		options.CheckScript = CheckScript
	}
	if sample.Revision == 0 && sample.Fence != nil { // a scoped caller's, new or rolled back to
		options.RefuseFault, options.CheckOrigin = true, fenceCheck(sample.Fence)
	}
	doc, err := tenant.ParseWith(options, sample.Document)
	if masked, ok := errors.AsType[*tenant.MaskedError](err); ok && admission && len(sample.Previous) == 0 {
		return Verdict{Name: masked.Name, NeedsPrevious: true}
	}
	if err != nil {
		return refuse(err)
	}
	if sample.Purpose == Describe {
		return describe(doc, at)
	}
	flat := translate.Under(translate.Terms{Fence: sample.Fence}, doc, sample.Revision)
	if err := p.rehearse(doc, flat, at); err != nil {
		return refuse(err)
	}
	if sample.Purpose == Recheck {
		return Verdict{Name: doc.Name}
	}

	canonical := doc.Canonical()
	verdict := Verdict{
		Name:     doc.Name,
		Digest:   string(fb.GetRootAsTenant(flat, 0).Digest()),
		Hosts:    doc.Hosts,
		Labels:   doc.Labels,
		Uses:     doc.Uses(),
		Block:    summarizeBlock(doc.Block()),
		Caches:   doc.Caches(),
		Document: canonical,
		View:     doc.View(canonical),
	}
	verdict.Regions, verdict.RegionsAt = doc.Regions(), doc.RegionsAt()
	if acme := doc.ACME(); acme != nil {
		verdict.ACME = strconv.FormatBool(*acme)
	}
	if manifest := doc.Manifest(); manifest != nil {
		verdict.SourceFile = manifest.SHA256
	}
	if sample.Revision > 0 {
		verdict.Flat = flat
	} else {
		verdict.Outline = doc.Outline().String()
	}
	sample.seal(doc, &verdict)
	return verdict
}

func (p palate) rehearse(doc *tenant.Document, flat []byte, at *shelf) error {
	if doc.Block() != nil {
		if err := block.Check(flat); err != nil {
			return err
		}
	}
	linked, err := at.link(doc, flat)
	if err != nil {
		return err
	}
	if err := translate.Verify(linked); err != nil {
		return err
	}
	drill := p.faults.Arm(fb.GetRootAsTenant(linked, 0))
	drill.At(fault.Taste)
	if err := p.stage.Rehearse(linked); err != nil {
		return fmt.Errorf("a worker could not serve the document: %w", err)
	}
	drill.At(fault.Release)
	return nil
}

func refuse(err error) Verdict {
	var faults tenant.Errors
	if !errors.As(err, &faults) {
		faults = tenant.Errors{{Line: 1, Message: err.Error()}}
	}
	return Verdict{Errors: faults}
}
