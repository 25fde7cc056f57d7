package taster

import (
	"fmt"

	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// isNew is true of a document that comes from outside, and not from the cluster's state.
func (s Sample) isNew() bool {
	return s.Revision == 0 && (s.Purpose == Admit || s.Purpose == Readmit) && s.Comparison == nil
}

// open unseals the stored documents of a sample. A new one is never opened: whoever had come by a
// sealed document could otherwise have its keys serve a tenant of their own.
func (s *Sample) open() error {
	stored := []*[]byte{&s.Previous}
	if !s.isNew() {
		stored = append(stored, &s.Document)
	}
	for _, shared := range s.Shared {
		stored = append(stored, &shared.Document)
	}
	for _, document := range stored {
		plain, err := s.key.Open(*document)
		if err != nil {
			return fmt.Errorf("a stored document cannot be opened: %w", err)
		}
		*document = plain
	}
	return nil
}

// seal makes a verdict fit to be stored. A pool without a key seals nothing.
func (s Sample) seal(doc *tenant.Document, verdict *Verdict) {
	if s.key == nil || !doc.HasSecrets() {
		return
	}
	verdict.Document = s.key.Seal(verdict.Document)
	if verdict.Flat != nil {
		verdict.Flat = translate.Under(translate.Terms{Fence: s.Fence, Key: s.key}, doc, s.Revision)
	}
}
