package pipeline

import (
	"crypto/x509"
	"fmt"
	"net/mail"
	"net/netip"
	"net/url"
	"slices"
)

// The challenges that nodes answer.
const (
	HTTPChallenge = "http-01"
	TLSChallenge  = "tls-alpn-01"
)

// ACMEPolicy says where a cluster orders certificates. Nothing is ordered without a Directory.
type ACMEPolicy struct {
	// Directory is the URL of the authority's.
	Directory string `json:"directory,omitempty"`
	// Email is where the authority may write.
	Email           string           `json:"email,omitempty"`
	ExternalAccount *ExternalAccount `json:"external_account,omitempty"`
	// CA is PEM. It takes the place of the system's roots, for the directory's own certificate.
	CA string `json:"ca,omitempty"`
	// Challenges are tried in their order. By default, both.
	Challenges []string `json:"challenges,omitempty"`
}

// ExternalAccount is what an authority has given its customer.
type ExternalAccount struct {
	// KeyID names the customer's key.
	KeyID string `json:"key_id"`
	// HMACKey is that key. The API shows it masked.
	//
	// HMACKey is sealed in the log and the state.
	HMACKey string `json:"hmac_key"`
}

// Orders reports whether certificates are to be ordered under a, which may be nil.
func (a *ACMEPolicy) Orders() bool { return a != nil && a.Directory != "" }

// ChallengeTypes returns those to try, in order.
func (a *ACMEPolicy) ChallengeTypes() []string {
	if a.Challenges == nil {
		return []string{HTTPChallenge, TLSChallenge}
	}
	return a.Challenges
}

// External returns the external account of a, which may be nil, or nil.
func (a *ACMEPolicy) External() *ExternalAccount {
	if a == nil {
		return nil
	}
	return a.ExternalAccount
}

// WithHMACKey returns a copy of a, which has an external account, with another form of its key.
func (a *ACMEPolicy) WithHMACKey(key string) *ACMEPolicy {
	changed := *a
	changed.ExternalAccount = &ExternalAccount{KeyID: a.ExternalAccount.KeyID, HMACKey: key}
	return &changed
}

func (a *ACMEPolicy) String() string {
	if a == nil {
		return "none"
	}
	return fmt.Sprintf("{directory %q, email %q, challenges %v, external account %v}", a.Directory, a.Email, a.ChallengeTypes(), a.ExternalAccount != nil)
}

func (a *ACMEPolicy) check(complain func(field, message string)) {
	if a == nil {
		return
	}
	if a.Directory != "" && !isDirectory(a.Directory) {
		complain("acme.directory", fmt.Sprintf("must be an https URL such as https://acme.example/directory, not %.80q", a.Directory))
	}
	if address, err := mail.ParseAddress(a.Email); a.Email != "" && (err != nil || address.Address != a.Email) {
		complain("acme.email", fmt.Sprintf("must be one address such as ops@example.com, not %.80q", a.Email))
	}
	if e := a.ExternalAccount; e != nil && (e.KeyID == "" || e.HMACKey == "") {
		complain("acme.external_account", "needs both key_id and hmac_key")
	}
	if a.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(a.CA)) {
		complain("acme.ca", "must be PEM that holds the roots of the directory's certificate")
	}
	known := func(types []string) bool { return slices.Equal(types, a.Challenges) }
	if a.Challenges != nil && !slices.ContainsFunc([][]string{{HTTPChallenge}, {TLSChallenge}, {HTTPChallenge, TLSChallenge}, {TLSChallenge, HTTPChallenge}}, known) {
		complain("acme.challenges", fmt.Sprintf("must list %q, %q or both, each once", HTTPChallenge, TLSChallenge))
	}
}

// isDirectory allows plain HTTP only on loopback.
func isDirectory(written string) bool {
	u, err := url.Parse(written)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")
}

// with returns the policy after a patch, which replaces it whole. An empty one removes it.
func (a *ACMEPolicy) with(patch *ACMEPolicy) *ACMEPolicy {
	switch {
	case patch == nil:
		return a
	case patch.Directory == "" && patch.Email == "" && patch.ExternalAccount == nil && patch.CA == "" && patch.Challenges == nil:
		return nil
	}
	return patch
}
