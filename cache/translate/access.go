package translate

import (
	"errors"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

func (w writer) signing(b *flatbuffers.Builder, s *tenant.SignedURLs) flatbuffers.UOffsetT {
	if s == nil {
		return absent
	}
	keys := vector(b, s.Keys, w.signingKey)
	unsigned := vector(b, s.UnsignedParameters, (*flatbuffers.Builder).CreateString)

	fb.SigningStart(b)
	fb.SigningAddKeys(b, keys)
	fb.SigningAddUnsignedParameters(b, unsigned)
	return fb.SigningEnd(b)
}

func (w writer) signingKey(b *flatbuffers.Builder, key tenant.SigningKey) flatbuffers.UOffsetT {
	id, secret := b.CreateString(key.ID), b.CreateByteString(w.stored(key.Secret))

	fb.SigningKeyStart(b)
	fb.SigningKeyAddId(b, id)
	fb.SigningKeyAddSecret(b, secret)
	return fb.SigningKeyEnd(b)
}

func clientAuth(b *flatbuffers.Builder, c *tenant.ClientAuth) flatbuffers.UOffsetT {
	if c == nil {
		return absent
	}
	ca := b.CreateString(c.CA)

	fb.ClientAuthStart(b)
	fb.ClientAuthAddCa(b, ca)
	fb.ClientAuthAddOptional(b, c.Mode == "optional")
	return fb.ClientAuthEnd(b)
}

// verifySigning takes nil.
func verifySigning(s *fb.Signing) error {
	if s == nil {
		return nil
	}
	if s.KeysLength() == 0 || s.KeysLength() > tenant.MaxSigningKeys || s.UnsignedParametersLength() > tenant.MaxUnsignedParameters {
		return errors.New("it has no signing key, or too many keys or unsigned parameters")
	}
	var key fb.SigningKey
	for i := range s.KeysLength() {
		if s.Keys(&key, i); len(key.Id()) == 0 || len(key.Secret()) == 0 {
			return errors.New("a signing key lacks its id or its secret")
		}
	}
	for i := range s.UnsignedParametersLength() {
		if len(s.UnsignedParameters(i)) == 0 {
			return errors.New("an unsigned parameter has no name")
		}
	}
	return nil
}

// verifyClientAuth takes nil.
func verifyClientAuth(c *fb.ClientAuth) error {
	if c == nil {
		return nil
	}
	if c.Optional(); len(c.Ca()) == 0 {
		return errors.New("it asks clients for a certificate of no authority")
	}
	return nil
}
