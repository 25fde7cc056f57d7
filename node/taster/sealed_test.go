package taster

import (
	"testing"

	"lintel/cache/fault"
	"lintel/cache/vault"
)

func TestOnlyStoredDocumentsAreOpened(t *testing.T) {
	key := vault.NewKey()
	sample := Sample{Name: "shop", Document: key.Seal([]byte(`{"hosts":["shop.test"],"origins":["http://origin.test"]}`)), key: key}
	if verdict := taste(sample, fault.Injector{}); len(verdict.Errors) == 0 {
		t.Error("a sealed document was admitted")
	}
	sample.Revision = 1
	if verdict := taste(sample, fault.Injector{}); len(verdict.Errors) > 0 || vault.IsSealed(verdict.Document) {
		t.Errorf("a stored one that has no secret: %q, %v", verdict.Document, verdict.Errors)
	}
}
