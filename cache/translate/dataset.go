package translate

import (
	"errors"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

func manifest(b *flatbuffers.Builder, m *tenant.Manifest) flatbuffers.UOffsetT {
	if m == nil {
		return absent
	}
	return dataset(b, m.Kind, m.SHA256)
}

// linkedManifest copies an entry's own: a profile has none to lend.
func linkedManifest(b *flatbuffers.Builder, own *fb.Tenant) flatbuffers.UOffsetT {
	d := own.Dataset(nil)
	if d == nil {
		return absent
	}
	return dataset(b, string(d.Kind()), string(d.Digest()))
}

func dataset(b *flatbuffers.Builder, kind, digest string) flatbuffers.UOffsetT {
	kindAt, digestAt := b.CreateString(kind), b.CreateString(digest)

	fb.DatasetStart(b)
	fb.DatasetAddKind(b, kindAt)
	fb.DatasetAddDigest(b, digestAt)
	return fb.DatasetEnd(b)
}

func verifyManifest(d *fb.Dataset) error {
	if d != nil && (len(d.Kind()) == 0 || !tenant.IsDigest(string(d.Digest()))) {
		return errors.New("its dataset lacks a kind or a digest")
	}
	return nil
}
