// Package vault seals what must not lie on a disk in the clear: documents that have secrets, the
// private keys in translated tenants, and the cluster's authority.
//
// A cluster has one random data key for life. Every member keeps it, wrapped under the cluster secret.
//
// A Key never changes, and a Keeper is safe for concurrent use. What was altered, or sealed with
// another key, fails to open. No error holds any of what was sealed.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/argon2"
)

const (
	// mark begins whatever is sealed, and no document or PEM. Its last byte is the format.
	mark = "\x00LV\x01"

	keySize, nonceSize, tagSize = 32, 12, 16

	// The cost of one guess at the secret of a stolen disk.
	stretchPasses, stretchKiB = 2, 19 << 10

	// Overhead is the bytes that sealing adds.
	Overhead = len(mark) + nonceSize + tagSize
)

// The reasons why something does not open.
var (
	ErrNoKey    = errors.New("this node does not have the cluster's data key yet")
	ErrWrongKey = errors.New("it was sealed with another key, or is damaged")
)

// Key is a data key.
type Key struct {
	raw, forNonces []byte
	aead           cipher.AEAD
}

// NewKey makes a random key.
func NewKey() *Key {
	raw := make([]byte, keySize)
	_, _ = rand.Read(raw) // it never fails
	return derive(raw)
}

// ParseKey is the inverse of Bytes.
func ParseKey(raw []byte) (*Key, error) {
	if len(raw) != keySize {
		return nil, fmt.Errorf("a data key has %d bytes, not %d", keySize, len(raw))
	}
	return derive(bytes.Clone(raw)), nil
}

func derive(raw []byte) *Key {
	// None of these fails with sizes that are right.
	both, _ := hkdf.Key(sha256.New, raw, nil, "lintel vault 1", 2*keySize)
	block, _ := aes.NewCipher(both[:keySize])
	aead, _ := cipher.NewGCM(block)
	return &Key{raw: raw, forNonces: both[keySize:], aead: aead}
}

// Bytes is the key itself, for another process or member. A nil key has none.
func (k *Key) Bytes() []byte {
	if k == nil {
		return nil
	}
	return k.raw
}

// String keeps the key out of logs.
func (*Key) String() string { return "(a data key)" }

// IsSealed tells what Seal made from a document or PEM.
func IsSealed(stored []byte) bool { return bytes.HasPrefix(stored, []byte(mark)) }

// Seal encrypts with AES-256-GCM. The nonce is a MAC of plain, so that every node makes the same bytes
// of one revision. That shows which texts are equal, as their digests do anyway.
func (k *Key) Seal(plain []byte) []byte {
	mac := hmac.New(sha256.New, k.forNonces)
	mac.Write(plain)
	nonce := mac.Sum(nil)[:nonceSize]
	sealed := append(append(make([]byte, 0, len(plain)+Overhead), mark...), nonce...)
	return k.aead.Seal(sealed, nonce, plain, []byte(mark))
}

// Open is the inverse of Seal. It passes through what is not sealed, even if k is nil.
func (k *Key) Open(stored []byte) ([]byte, error) {
	switch {
	case !IsSealed(stored):
		return stored, nil
	case k == nil:
		return nil, ErrNoKey
	case len(stored) < Overhead:
		return nil, ErrWrongKey
	}
	rest := stored[len(mark):]
	plain, err := k.aead.Open(nil, rest[:nonceSize], rest[nonceSize:], []byte(mark))
	if err != nil {
		return nil, ErrWrongKey
	}
	return plain, nil
}

// Wrap seals the key under a cluster secret. It takes tens of milliseconds, on purpose, as does Unwrap.
func (k *Key) Wrap(secret string) []byte {
	salt := make([]byte, keySize)
	_, _ = rand.Read(salt) // it never fails
	return slices.Concat(salt, stretch(secret, salt).Seal(k.raw))
}

func stretch(secret string, salt []byte) *Key {
	return derive(argon2.IDKey([]byte(secret), salt, stretchPasses, stretchKiB, 1, keySize))
}

// Unwrap is the inverse of Wrap.
func Unwrap(wrapped []byte, secret string) (*Key, error) {
	if len(wrapped) < keySize || !IsSealed(wrapped[keySize:]) {
		return nil, ErrWrongKey
	}
	raw, err := stretch(secret, wrapped[:keySize]).Open(wrapped[keySize:])
	if err != nil {
		return nil, err
	}
	return ParseKey(raw)
}
