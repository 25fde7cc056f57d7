package tenant

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// No message in this file repeats any of its input, which may be a key whatever the field.

const (
	pemBegin = "-----BEGIN "
	pemEnd   = "-----END "
	pemRule  = "-----"
)

type pemBlock struct{ label, body string }

func (b pemBlock) isKey() bool { return strings.HasSuffix(b.label, "PRIVATE KEY") }

func (b pemBlock) isCertificate() bool { return strings.HasSuffix(b.label, "CERTIFICATE") }

func (b pemBlock) der() ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(b.body), ""))
}

// readPEM finds the blocks in a text. Unlike encoding/pem it does not mind where lines break or
// start, which pasting seldom preserves, and it does not pass over a block that is damaged.
func readPEM(text string) ([]pemBlock, error) {
	text = strings.NewReplacer(`\r`, " ", `\n`, " ").Replace(text)
	var blocks []pemBlock
	for _, part := range strings.Split(text, pemBegin)[1:] {
		label, rest, _ := strings.Cut(part, pemRule)
		body, _, ended := strings.Cut(rest, pemEnd)
		if !ended {
			return nil, errors.New("has a BEGIN line without its END line; paste the whole file")
		}
		blocks = append(blocks, pemBlock{label: strings.Join(strings.Fields(label), " "), body: body})
	}
	if len(blocks) == 0 {
		return nil, explainMissingPEM(strings.TrimSpace(text))
	}
	return blocks, nil
}

func explainMissingPEM(text string) error {
	const longestFileName = 255
	switch {
	case strings.HasPrefix(text, base64.StdEncoding.EncodeToString([]byte(pemBegin[:9]))):
		return errors.New("is PEM that was encoded again as base64, as in a Kubernetes secret; decode it with base64 -d")
	case len(text) <= longestFileName && strings.ContainsAny(text, `.\`) || strings.HasPrefix(text, "/"):
		return errors.New(`looks like a file name, but Lintel reads no files for a tenant; paste the file's contents, in YAML as an indented block after "|"`)
	}
	return errors.New(`is not PEM; paste the whole file, with its "-----BEGIN" and "-----END" lines`)
}

// readCertificates leaves out all other blocks, so that a key among them is never stored unmasked.
func readCertificates(text string, limit int) ([]*x509.Certificate, error) {
	blocks, err := readPEM(text)
	if err != nil {
		return nil, err
	}
	hasKey := slices.ContainsFunc(blocks, pemBlock.isKey)
	blocks = slices.DeleteFunc(blocks, func(b pemBlock) bool { return !b.isCertificate() })
	switch {
	case len(blocks) == 0 && hasKey:
		return nil, errors.New("holds a private key and no certificate; if the fields are swapped, swap them back")
	case len(blocks) == 0:
		return nil, errors.New(`has no "BEGIN CERTIFICATE" block; paste the certificate that was issued, not the request for it or a public key`)
	case len(blocks) > limit:
		return nil, fmt.Errorf("has %d certificates; the limit is %d", len(blocks), limit)
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		der, err := block.der()
		if err != nil {
			return nil, fmt.Errorf("certificate %d is damaged: it is not base64; paste it again", i+1)
		}
		if certificates[i], err = x509.ParseCertificate(der); err != nil {
			return nil, fmt.Errorf("certificate %d cannot be read (%w); paste it again", i+1, err)
		}
	}
	return certificates, nil
}

func writeCertificates(certificates []*x509.Certificate) string {
	var text []byte
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return string(text)
}

// readKey returns the one private key in a text, and its canonical spelling, which is PKCS #8.
func readKey(text string) (crypto.Signer, Secret, error) {
	blocks, err := readPEM(text)
	if err != nil {
		return nil, "", err
	}
	hasCertificate := slices.ContainsFunc(blocks, pemBlock.isCertificate)
	blocks = slices.DeleteFunc(blocks, func(b pemBlock) bool { return !b.isKey() })
	switch {
	case len(blocks) == 0 && hasCertificate:
		return nil, "", errors.New("holds a certificate and no private key; if the fields are swapped, swap them back")
	case len(blocks) == 0:
		return nil, "", errors.New("has no private key; paste the key that the certificate was requested with, not its public half")
	case len(blocks) > 1:
		return nil, "", errors.New("has several private keys; keep only the certificate's")
	case strings.HasPrefix(blocks[0].label, "ENCRYPTED") || strings.Contains(blocks[0].body, "Proc-Type:"):
		return nil, "", errors.New("is encrypted; remove its passphrase with: openssl pkey -in KEY.pem")
	case strings.HasPrefix(blocks[0].label, "OPENSSH"):
		return nil, "", errors.New("is an SSH key; paste the key that the certificate was requested with")
	}
	key, err := parseKey(blocks[0])
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, "", errDamagedKey
	}
	return key, Secret(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), nil
}

var (
	errDamagedKey  = errors.New("is damaged, or is not a PKCS #8, PKCS #1 or EC key; paste it again, or convert it with: openssl pkey -in KEY.pem")
	errUnusableKey = fmt.Errorf("is not a key that clients accept; use RSA of %d to %d bits, ECDSA on P-256, P-384 or P-521, or Ed25519", minRSABits, maxRSABits)
)

// parseKey goes by the content, since labels are often edited by hand.
func parseKey(block pemBlock) (crypto.Signer, error) {
	der, err := block.der()
	if err != nil {
		return nil, errDamagedKey
	}
	if len(der) > maxKeySize {
		return nil, errUnusableKey
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		key, err = x509.ParsePKCS1PrivateKey(der)
	}
	if err != nil {
		key, err = x509.ParseECPrivateKey(der)
	}
	if err != nil {
		return nil, errDamagedKey
	}
	switch key := key.(type) {
	case *rsa.PrivateKey:
		if bits := key.N.BitLen(); minRSABits <= bits && bits <= maxRSABits {
			return key, nil
		}
	case *ecdsa.PrivateKey:
		if key.Curve != elliptic.P224() {
			return key, nil
		}
	case ed25519.PrivateKey:
		return key, nil
	}
	return nil, errUnusableKey
}
