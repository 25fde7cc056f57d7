package tenant

import (
	"crypto/sha256"
	"reflect"
	"strings"
)

// Datasets is the folder of GeoIP databases and lists of addresses.
const Datasets = "datasets"

// Manifest is a dataset's document. It describes the file, which travels apart from it.
type Manifest struct {
	// Kind is "geoip" or "list".
	Kind string `json:"kind" tenant:"required"`
	// Size is the file's, in bytes, as it was sent.
	Size int `json:"size" tenant:"required"`
	// SHA256 is the digest of the file as it was sent.
	SHA256 string `json:"sha256" tenant:"required"`
	// Entries counts the file's networks.
	Entries int `json:"entries"`
}

// Manifest is nil unless the document is a dataset's.
func (d *Document) Manifest() *Manifest { return d.manifest }

// IsDigest reports whether text is a SHA-256 in lower-case hex, and so is safe as a file's name.
func IsDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

func decodeManifest(r *report, root *place) *Document {
	m := new(Manifest)
	decode(r, root, reflect.ValueOf(m).Elem())
	if m.Kind != "geoip" && m.Kind != "list" {
		r.fault(root.field("kind"), "must be geoip or list")
	}
	if !IsDigest(m.SHA256) {
		r.fault(root.field("sha256"), "must be 64 hexadecimal digits")
	}
	return &Document{manifest: m}
}
