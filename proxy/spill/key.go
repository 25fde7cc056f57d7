package spill

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// protocol names the hop in ALPN, and sets its key apart from any other made of the same secret.
const protocol = "lintel-spill/1"

var errStranger = errors.New("the other end does not hold this cluster's key")

// Key is what a cluster's nodes prove to each other. It tells nothing of the secret that it came from.
type Key [ed25519.SeedSize]byte

// DeriveKey makes the Key of the nodes that share secret.
func DeriveKey(secret []byte) (Key, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, protocol, len(Key{}))
	if err != nil {
		return Key{}, fmt.Errorf("derive the key for steering: %w", err)
	}
	return Key(seed), nil
}

// Credentials are a Key made ready for either end of a hop.
type Credentials struct{ config *tls.Config }

// Credentials makes the one key pair that all nodes hold. Each accepts only a peer that signs with it,
// so neither names nor clocks matter.
func (k Key) Credentials() (*Credentials, error) {
	private := ed25519.NewKeyFromSeed(k[:])
	public := private.Public().(ed25519.PublicKey)
	var blank x509.Certificate
	certificate, err := x509.CreateCertificate(rand.Reader, &blank, &blank, public, private)
	if err != nil {
		return nil, fmt.Errorf("make the certificate for steering: %w", err)
	}
	return &Credentials{&tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{protocol},
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, //nolint:gosec // VerifyConnection pins the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errStranger
			}
			return nil
		},
	}}, nil
}
