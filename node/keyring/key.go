package keyring

import (
	"context"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/chacha20poly1305"
)

// The cost of one guess at a secret. The salt is fixed, since a node that joins
// knows nothing of its cluster but the secret.
const (
	stretchSalt   = "lintel cluster secret/1"
	stretchPasses = 2
	stretchKiB    = 19 << 10
	keySize       = 32
	nameSize      = 12
)

var errStranger = errors.New("the other end does not hold the cluster secret")

// Key is all that one secret gives.
type Key struct {
	// Name tells two nodes which key they share. It proves nothing.
	Name string
	// TLS serves either end of a connection.
	TLS *tls.Config

	secret        string
	packets, file cipher.AEAD
	held          context.Context
	drop          context.CancelFunc
}

// AfterDrop calls f once the Ring no longer accepts the key, unless stop is called first.
func (k *Key) AfterDrop(f func()) (stop func() bool) { return context.AfterFunc(k.held, f) }

func derive(secret string) (*Key, error) {
	root := argon2.IDKey([]byte(secret), []byte(stretchSalt), stretchPasses, stretchKiB, 1, keySize)
	material, err := hkdf.Expand(sha256.New, root, "name, tls, packets, file", 4*keySize)
	if err != nil {
		return nil, err
	}
	part := func(i int) []byte { return material[i*keySize:][:keySize] }
	config, tlsErr := pinned(ed25519.NewKeyFromSeed(part(1)))
	packets, packetsErr := chacha20poly1305.NewX(part(2))
	file, fileErr := chacha20poly1305.NewX(part(3))
	if err := errors.Join(tlsErr, packetsErr, fileErr); err != nil {
		return nil, fmt.Errorf("derive keys from the cluster secret: %w", err)
	}
	k := &Key{Name: hex.EncodeToString(part(0)[:nameSize]), TLS: config, secret: secret, packets: packets, file: file}
	k.held, k.drop = context.WithCancel(context.Background())
	return k, nil
}

// pinned accepts only a peer that signs with the same key, so neither names nor clocks matter.
func pinned(private ed25519.PrivateKey) (*tls.Config, error) {
	public := private.Public().(ed25519.PublicKey)
	var blank x509.Certificate
	certificate, err := x509.CreateCertificate(rand.Reader, &blank, &blank, public, private)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection pins the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errStranger
			}
			return nil
		},
	}, err
}

// seal's nonce is long enough to be random for a cluster's life.
func seal(aead cipher.AEAD, plain []byte) []byte {
	nonce := make([]byte, aead.NonceSize(), aead.NonceSize()+len(plain)+aead.Overhead())
	_, _ = rand.Read(nonce) // it never fails
	return aead.Seal(nonce, nonce, plain, nil)
}

func unseal(aead cipher.AEAD, sealed []byte) ([]byte, bool) {
	if len(sealed) < aead.NonceSize() {
		return nil, false
	}
	plain, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], nil)
	return plain, err == nil
}
