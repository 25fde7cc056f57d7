package translate

import flatbuffers "github.com/google/flatbuffers/go"

// writeACME adds the field even if it is false, since that wins over a profile's.
func writeACME(b *flatbuffers.Builder, acme *bool) {
	if acme != nil {
		b.PrependBool(*acme)
		b.Slot(tenantACME)
	}
}
