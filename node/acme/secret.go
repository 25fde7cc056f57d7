package acme

import (
	"encoding/base64"
	"errors"
	"strings"

	"lintel/cache/vault"
)

// SealHMACKey returns an external account's key as the policy keeps it. Authorities spell theirs in
// either alphabet of Base64, padded or not.
func SealHMACKey(key *vault.Key, written string) (string, error) {
	canonical := strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(strings.TrimSpace(written))
	if raw, err := base64.RawURLEncoding.DecodeString(canonical); err != nil || len(raw) == 0 {
		return "", errors.New("must be in Base64, as the authority gave it")
	}
	return base64.StdEncoding.EncodeToString(key.Seal([]byte(canonical))), nil
}

// OpenHMACKey is the inverse of SealHMACKey.
func OpenHMACKey(key *vault.Key, stored string) (string, error) {
	sealed, err := base64.StdEncoding.DecodeString(stored)
	if err != nil {
		return "", err
	}
	plain, err := key.Open(sealed)
	return string(plain), err
}
