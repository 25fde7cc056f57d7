package tenant

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on signed URLs.
const (
	MaxSigningKeys        = 8
	MaxUnsignedParameters = 32

	minSigningSecret, maxSigningSecret = 32, 1024
)

// SignedURLs has a route refuse every request but those whose URL one of the keys has signed.
type SignedURLs struct {
	// Keys are those of which one must have signed the URL.
	Keys []SigningKey `json:"keys" tenant:"required"`
	// UnsignedParameters are those that may follow the signature, with any value.
	UnsignedParameters []string `json:"unsigned_parameters,omitempty"`
}

// SigningKey is known by its ID throughout a document.
type SigningKey struct {
	// ID is how a signed URL names the key.
	ID string `json:"id" tenant:"required"`
	// Secret is one line of 32 characters or more. The API shows it as (masked), which may be sent back.
	Secret Secret `json:"secret" tenant:"required"`
}

// CheckKeyID says what is wrong with the id of a signing key. A good one needs no escaping in a URL.
func CheckKeyID(id string) error { return checkPartName(id) }

func (s *SignedURLs) check(r *report, at *place) {
	keys := at.field("keys")
	if s.Keys != nil {
		checkCount(r, keys, len(s.Keys), MaxSigningKeys)
	}
	seen := map[string]bool{}
	for i, key := range s.Keys {
		if seen[key.ID] && key.ID != "" {
			r.fault(keys.item(i).field("id"), "%s is also the id of an earlier key; give each its own", quote(key.ID))
		}
		seen[key.ID] = true
	}
	respellList(r, at.field("unsigned_parameters"), s.UnsignedParameters, MaxUnsignedParameters, unsignedParameter)
	s.UnsignedParameters = withoutRepeats(s.UnsignedParameters)
}

func unsignedParameter(name string) (string, error) {
	if name == "signature" {
		return "", fmt.Errorf("%s is the name of the signature itself", quote(name))
	}
	if checkPartName(strings.TrimLeft(name, "_")) != nil || len(name) > maxNameLength {
		return "", fmt.Errorf(`%s is not a parameter's name: use 1 to %d of A-Z, a-z, 0-9, "-", "_" and "."`, quote(name), maxNameLength)
	}
	return name, nil
}

func (k *SigningKey) check(r *report, at *place) {
	if err := CheckKeyID(k.ID); err != nil {
		r.fault(at.field("id"), "%v", err)
	}
	// Trimmed as `lintel sign` trims a file, so that a block of YAML means the same.
	secret := strings.TrimSpace(string(k.Secret))
	k.Secret = Secret(secret)
	if utf8.RuneCountInString(secret) < minSigningSecret || len(secret) > maxSigningSecret || strings.ContainsFunc(secret, unicode.IsControl) {
		r.fault(at.field("secret"), "must be one line of %d to %d characters: `openssl rand -hex 32` makes one", minSigningSecret, maxSigningSecret)
	}
}

// checkSigningKeys holds each id to one secret, since a masked one is found again by its id alone.
func (d *Document) checkSigningKeys(r *report, routes *place) {
	secrets := map[string]Secret{}
	for i, route := range d.Routes {
		if route.SignedURLs == nil {
			continue
		}
		for j, key := range route.SignedURLs.Keys {
			if first, known := secrets[key.ID]; !known {
				secrets[key.ID] = key.Secret
			} else if first != key.Secret && key.ID != "" {
				r.fault(routes.item(i).field("signed_urls").field("keys").item(j).field("secret"),
					"differs from that of an earlier key with the id %s; give another secret another id", quote(key.ID))
			}
		}
	}
}

// signingKeyID returns the id of the signing key at a place, if that is one.
func signingKeyID(at *place) (string, bool) {
	if at.parent == nil || !strings.HasSuffix(at.parent.path, ".signed_urls.keys") {
		return "", false
	}
	for _, m := range at.node.members {
		if m.key == "id" {
			return m.value.text, true
		}
	}
	return "", false
}
