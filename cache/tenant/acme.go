package tenant

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Issued is the folder of the certificates that the cluster has ordered: "issued/HOST". Each is a
// shared certificate that no document names. A handshake finds it by its host.
const Issued = "issued"

// maxIssuedHost is what the cache's longest name leaves for the host.
const maxIssuedHost = 255 - len(Issued+"/")

// IssuedFor returns the whole name of a host's certificate.
func IssuedFor(host string) string { return Issued + "/" + host }

// CheckIssuable says why no certificate can be ordered for a host, if none can.
func CheckIssuable(host string) error {
	foreign := func(r rune) bool { return !isLowerOrDigit(r) && r != '-' && r != '.' }
	switch _, notAddress := netip.ParseAddr(strings.Trim(host, "[]")); {
	case strings.HasPrefix(host, "*."):
		return errors.New("a wildcard needs the challenge dns-01, which Lintel does not answer: list its hosts, or import a certificate")
	case notAddress == nil:
		return errors.New("no certificate is ordered for an IP address: import one")
	case host == "" || strings.ContainsFunc(host, foreign):
		return errors.New(`authorities issue only for names of letters, digits, "-" and "."`)
	case len(host) > maxIssuedHost:
		return fmt.Errorf("no certificate is ordered for a name of over %d characters", maxIssuedHost)
	}
	return nil
}

// ACME returns what the document itself says of automatic certificates, or nil.
func (d *Document) ACME() *bool {
	if d.TLS == nil {
		return nil
	}
	return d.TLS.ACME
}

// HasCertificate reports whether t, which may be nil, holds a certificate or names one.
func (t *TLS) HasCertificate() bool {
	return t != nil && (t.Certificate != "" || t.CertificateRef != "")
}

// toCover returns the hosts that an imported certificate must cover. Only the merged document can
// tell, since a profile may turn acme on.
func (d *Document) toCover() []string {
	if acme := d.ACME(); acme != nil && *acme || acme == nil && d.Profile != "" {
		return nil
	}
	return d.Hosts
}

func holdsCertificate(folder string) bool { return folder == Certificates || folder == Issued }
