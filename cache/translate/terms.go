package translate

import (
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/vault"
)

// Terms is what a translation holds that its document does not say.
type Terms struct {
	// Fence goes with each of the document's own origins, so that linking leaves a profile's without it.
	Fence []string
	// Key, unless it is nil, seals the private keys.
	Key *vault.Key
}

// FenceOf returns the Fence that an origin was translated under.
func FenceOf(o *fb.Origin) []string { return strings.Fields(string(o.Fence())) }

// writer writes the tables that Terms bear on.
type writer struct {
	key   *vault.Key
	fence flatbuffers.UOffsetT
}

func (w writer) stored(secret tenant.Secret) []byte {
	if w.key == nil {
		return []byte(secret)
	}
	return w.key.Seal([]byte(secret))
}
