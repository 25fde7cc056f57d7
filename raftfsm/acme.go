package raftfsm

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"time"
)

// The queue of certificates has two levels, so that tenants take turns however many hosts they have.
const (
	issuances  table[Issuance]  = "acme/hosts"      // host →
	challenges table[Challenge] = "acme/challenges" // host →
	accounts   table[Account]   = "acme/account"    // accountKey →

	dues      blobs = "acme/dues"      // tenant/next try, host → nothing
	turns     blobs = "acme/turns"     // time, tenant → nothing; one key for each tenant in dues
	turnTimes blobs = "acme/turn-of"   // tenant/ → the time of its key in turns
	canvasses blobs = "acme/canvasses" // profile, or everyHost → where its canvass goes on
	automatic blobs = "acme/profiles"  // profile whose complete revision turns acme on → nothing

	accountKey    = "account"
	acmeTermsKey  = "acme terms"      // how often the policy's acme has been set
	challengesKey = "acme challenges" // how often they have changed
	everyHost     = "*"
	issuedPrefix  = "issued/"
)

// IssuanceState is how far a host has come with its next certificate.
type IssuanceState string

// The states of an Issuance.
const (
	Queued    IssuanceState = "queued"
	Ordering  IssuanceState = "ordering"
	Deploying IssuanceState = "deploying" // the certificate is on its way through the rings
	Issued    IssuanceState = "issued"
	Failed    IssuanceState = "failed"
	// Ineligible is a host that no certificate can be ordered for.
	Ineligible IssuanceState = "ineligible"
)

// Issuance is a host's place in the queue of certificates.
type Issuance struct {
	Host string `json:"host"`
	// Tenant is the last that asked for it, if any has.
	Tenant  string        `json:"tenant,omitempty"`
	State   IssuanceState `json:"state"`
	NextTry time.Time     `json:"next_try"`
	// Failures counts the tries in a row that failed, and Error tells of the last.
	Failures int    `json:"failures,omitempty"`
	Error    string `json:"error,omitempty"`
	// Order is kept until its certificate is complete, so that it is never placed twice.
	Order *CertificateOrder `json:"order,omitempty"`
	// Held describes the complete revision of the host's certificate, and Coming the pending one.
	Held   Lease `json:"held,omitzero"`
	Coming Lease `json:"coming,omitzero"`
}

// Lease is what the queue needs to know of a certificate.
type Lease struct {
	Digest    string    `json:"digest"`
	Directory string    `json:"directory"`
	RenewAt   time.Time `json:"renew_at"`
	NotAfter  time.Time `json:"not_after"`
}

// CertificateOrder is an order that an authority has taken.
type CertificateOrder struct {
	URL string `json:"url"`
	// Account is the URL of the one that placed it.
	Account string `json:"account"`
	// Key is the certificate's, sealed.
	Key       []byte    `json:"key"`
	Challenge Challenge `json:"challenge"`
}

// Challenge is how an authority checks a host. Nodes answer it while it has an Answer.
type Challenge struct {
	Type   string `json:"type"`
	Answer string `json:"answer,omitempty"`
}

// Account is the cluster's at an authority.
type Account struct {
	// Directory and KeyID, the external account's, say whose Key this is. It is sealed.
	Directory string `json:"directory,omitempty"`
	KeyID     string `json:"key_id,omitempty"`
	Key       []byte `json:"key,omitempty"`
	// URL is empty until it is registered.
	URL   string `json:"url,omitempty"`
	Email string `json:"email,omitempty"`
	Hold  Hold   `json:"hold,omitzero"`
}

// Hold keeps the cluster from asking the authority anything.
type Hold struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Issuance finds a host's.
func (v View) Issuance(host string) (Issuance, bool) { return issuances.get(v.txn, []byte(host)) }

// IssuanceCounts returns how many hosts are in each state.
func (v View) IssuanceCounts() map[IssuanceState]int {
	counts := map[IssuanceState]int{}
	for _, state := range []IssuanceState{Queued, Ordering, Deploying, Issued, Failed, Ineligible} {
		counts[state] = int(v.counter(issuanceCountKey(state)))
	}
	return counts
}

func issuanceCountKey(state IssuanceState) string { return "acme hosts " + string(state) }

// Account returns the cluster's, which is zero at first.
func (v View) Account() Account {
	account, _ := accounts.get(v.txn, []byte(accountKey))
	return account
}

// ACMETerms changes whenever the policy's acme is set.
func (v View) ACMETerms() uint64 { return v.counter(acmeTermsKey) }

// ChallengesVersion changes whenever Challenges does.
func (v View) ChallengesVersion() uint64 { return v.counter(challengesKey) }

// Challenges returns those that nodes are to answer, by host.
func (v View) Challenges() map[string]Challenge {
	all := map[string]Challenge{}
	for host, challenge := range challenges.scan(v.txn, nil, nil) {
		all[string(host)] = challenge
	}
	return all
}

// Turns yields the tenants that have hosts in the queue, the next first, each with the time of its turn.
func (v View) Turns() iter.Seq2[string, time.Time] { return timed(turns.scan(v.txn, nil, nil), 0) }

// Dues yields a tenant's hosts in the order of their next tries.
func (v View) Dues(tenant string) iter.Seq2[string, time.Time] {
	return timed(dues.scan(v.txn, under(tenant), under(tenant)), len(tenant)+1)
}

// timed reads keys that have, after a prefix, a time and a name.
func timed(keys iter.Seq2[[]byte, []byte], prefix int) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		for key := range keys {
			if !yield(string(key[prefix+8:]), time.UnixMicro(int64(readNumber(key[prefix:])))) {
				return
			}
		}
	}
}

func instant(t time.Time) []byte { return number(uint64(max(t.UnixMicro(), 0))) }

// Canvassing reports whether a change to a profile or the policy waits for an ACMEStep to carry it on.
func (v View) Canvassing() bool {
	name, _ := v.nextCanvass()
	return name != ""
}

func (v View) nextCanvass() (name string, from []byte) {
	for key, value := range canvasses.scan(v.txn, nil, nil) {
		return string(key), bytes.Clone(value)
	}
	return "", nil
}

// UsesACME reports whether a tenant's revision, with its profile as that is complete, has automatic certificates.
func (v View) UsesACME(r Revision) bool {
	if r.ACME != "" {
		return r.ACME == "true"
	}
	return slices.ContainsFunc(r.Uses, func(shared string) bool { return automatic.get(v.txn, []byte(shared)) != nil })
}

// WantsCertificate reports whether every node serves the host for a tenant that has automatic certificates.
func (v View) WantsCertificate(host string) bool {
	owner := v.HostOwner(host)
	complete := v.Revision(owner, v.Tenant(owner).Complete)
	return slices.Contains(complete.Hosts, host) && v.UsesACME(complete)
}

func isIssued(name string) bool { return strings.HasPrefix(name, issuedPrefix) }
