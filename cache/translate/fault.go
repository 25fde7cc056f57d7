package translate

import (
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

func fault(b *flatbuffers.Builder, f *tenant.Fault) flatbuffers.UOffsetT {
	if f == nil {
		return absent
	}
	fb.FaultStart(b)
	written(b, faultAfter, f.After)
	b.PrependByte(byte(named(fb.EnumValuesFaultKind, f.Kind)))
	b.Slot(faultKind)
	b.PrependByte(byte(named(fb.EnumValuesFaultPoint, f.When)))
	b.Slot(faultWhen)
	return fb.FaultEnd(b)
}

// named finds the value that the schema calls by a document's word.
func named[T ~byte](values map[string]T, word string) T {
	for name, value := range values {
		if strings.EqualFold(name, word) {
			return value
		}
	}
	panic("translate: the schema has no value named " + word)
}
