package acme

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"lintel/node/build"
	"lintel/raftfsm"
)

// authority is the policy's, and the cluster's account there.
type authority struct {
	session   *session
	client    *acme.Client
	transport *transport
	// outages counts the holds since a try last got further.
	outages atomic.Int64

	mu sync.Mutex // held while the account's record is read and changed
}

func newAuthority(s *session) *authority {
	t := newTransport(s.policy.CA)
	return &authority{session: s, transport: t, client: &acme.Client{
		Directory: s.policy.Directory, UserAgent: "lintel/" + build.Version(), PollInterval: s.Timing.Poll,
		HTTPClient: &http.Client{Transport: t, Timeout: requestTimeout},
	}}
}

// accountError is a failure to register, which no host is to blame for.
type accountError struct{ error }

func (e accountError) Unwrap() error { return e.error }

// edit gives change the account's record, and a way to store it.
func (a *authority) edit(ctx context.Context, change func(record *raftfsm.Account, store func() error) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var record raftfsm.Account
	if err := a.session.state.Read(func(v raftfsm.View) { record = v.Account() }); err != nil {
		return clusterError{err}
	}
	return change(&record, func() error {
		_, err := a.session.record(ctx, raftfsm.ACMEStep{Account: &record})
		return err
	})
}

// account returns the cluster's, which it first registers or brings up to date if need be.
func (a *authority) account(ctx context.Context) (account acme.Account, err error) {
	s, keyID := a.session, ""
	if external := s.policy.External(); external != nil {
		keyID = external.KeyID
	}
	err = a.edit(ctx, func(record *raftfsm.Account, store func() error) (err error) {
		// The key is stored before it is registered, since an external account may bind only one.
		if record.Directory != s.policy.Directory || record.KeyID != keyID {
			*record = raftfsm.Account{Directory: s.policy.Directory, KeyID: keyID}
			if record.Key, err = s.newKey(); err != nil {
				return err
			}
			if err := store(); err != nil {
				return err
			}
		}
		account = acme.Account{Location: record.URL}
		if account.PrivateKey, err = s.signer(record.Key); err != nil || record.URL != "" && record.Email == s.policy.Email {
			return err
		}
		if account, err = a.register(ctx, account); err != nil {
			return accountError{err}
		}
		record.URL, record.Email = account.Location, s.policy.Email
		return store()
	})
	return account, err
}

func (a *authority) register(ctx context.Context, account acme.Account) (acme.Account, error) {
	policy := a.session.policy
	if policy.Email != "" {
		account.Contact = []string{"mailto:" + policy.Email}
	}
	if location := account.Location; location != "" {
		account, err := a.client.UpdateAccount(ctx, account)
		account.Location = location
		return account, err
	}
	if external := policy.External(); external != nil {
		key, err := a.session.Key()
		if err != nil {
			return account, clusterError{err}
		}
		plain, err := OpenHMACKey(key, external.HMACKey)
		if err != nil {
			return account, err
		}
		if err := account.SetExternalAccountBinding(ctx, a.client, acme.EAB{KeyID: external.KeyID, MACKey: plain}); err != nil {
			return account, err
		}
	}
	account.TermsOfServiceAgreed = true
	return a.client.NewAccount(ctx, account)
}

// hold stops all requests until a time, or else for a back-off.
func (a *authority) hold(ctx context.Context, cause error, until time.Time) error {
	if now := time.Now(); !until.After(now) {
		until = now.Add(min(backoff(a.session.Timing.Backoff, int(a.outages.Add(1))), longestOutage))
	}
	a.transport.holdUntil(until)
	return a.edit(ctx, func(record *raftfsm.Account, store func() error) error {
		if record.Hold.Until.After(until) {
			return nil
		}
		if problem, _ := errors.AsType[acme.Problem](cause); problem.Type == acme.ProblemTypeAccountDoesNotExist {
			record.URL = "" // the authority has lost it
		}
		record.Hold = raftfsm.Hold{Until: until, Reason: fmt.Sprintf("%s: %s", a.client.Directory, describe(cause))}
		return store()
	})
}
