package acme

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const (
	attemptTimeout = 2 * time.Minute
	// rolloutRecheck is when a host is looked at again while its certificate has a rollout.
	rolloutRecheck = time.Minute
	// ineligibleRecheck is when one that can have none is, to see if it has left.
	ineligibleRecheck = 7 * 24 * time.Hour

	rolloutIDLength = 12
)

// attempt is one try for one host.
type attempt struct {
	*session
	raftfsm.Issuance
}

// run fails only if it could not record what came of the try.
func (a *attempt) run(ctx context.Context, host string) error {
	var (
		name           = tenant.IssuedFor(host)
		known, wanted  bool
		stored         raftfsm.Tenant
		complete       raftfsm.Revision
		maskedDocument []byte
	)
	if err := a.state.Read(func(v raftfsm.View) {
		a.Issuance, known = v.Issuance(host)
		wanted, stored = v.WantsCertificate(host), v.Tenant(name)
		complete, maskedDocument = v.Revision(name, stored.Complete), v.MaskedDocument(name, stored.Complete)
	}); err != nil || !known {
		return err
	}
	if complete.Exists() && complete.Digest != a.Held.Digest { // it came from a backup, or was gone back to
		a.Held = a.leaseOf(complete.Digest, maskedDocument)
	}

	switch now, ineligible := time.Now(), tenant.CheckIssuable(host); {
	case stored.Pending != 0:
		a.NextTry = now.Add(rolloutRecheck)
	case !wanted:
		step := raftfsm.ACMEStep{Drop: host}
		if complete.Exists() {
			step.Change = changeOf(raftfsm.Proposal{Tenant: name, Content: raftfsm.Content{Deleted: true}}, "no tenant asks for it any more")
		}
		_, err := a.record(ctx, step)
		return err
	case ineligible != nil:
		a.State, a.Error, a.NextTry = raftfsm.Ineligible, ineligible.Error(), now.Add(ineligibleRecheck)
	case a.Order == nil && a.Held.Directory == a.policy.Directory && now.Before(a.Held.RenewAt):
		a.Issuance = raftfsm.Issuance{Host: host, State: raftfsm.Issued, Held: a.Held, NextTry: a.Held.RenewAt}
	default:
		return a.renew(ctx)
	}
	_, err := a.save(ctx)
	return err
}

func (a *attempt) save(ctx context.Context) (uint64, error) {
	return a.record(ctx, raftfsm.ACMEStep{Host: &a.Issuance})
}

func (a *attempt) renew(ctx context.Context) error {
	var told advice
	bounded, cancel := context.WithTimeout(told.within(ctx), attemptTimeout)
	defer cancel()
	chain, err := a.obtain(bounded)
	if err == nil {
		a.authority.outages.Store(0)
		err = a.deploy(ctx, chain)
	}
	if _, ours := errors.AsType[clusterError](err); err == nil || ours || ctx.Err() != nil {
		return err
	}
	return a.fail(ctx, err, told)
}

// deploy starts the rollout of a chain, with the order's key.
func (a *attempt) deploy(ctx context.Context, chain []byte) error {
	key, err := a.open(a.Order.Key)
	if err != nil {
		return err
	}
	name := tenant.IssuedFor(a.Host)
	bundle := append(append(chain, '\n'), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	// Readmit checks no dates: the authority's clock may be ahead of this node's.
	verdicts, err := a.Taste(ctx, []taster.Sample{{Name: name, Purpose: taster.Readmit, Document: bundle}})
	if err != nil {
		return clusterError{err}
	}
	v := verdicts[0]
	if len(v.Errors) > 0 {
		a.Order = nil
		return fmt.Errorf("the authority's certificate cannot be used: %w", v.Errors)
	}
	if a.Coming = a.leaseOf(v.Digest, v.View); !time.Now().Before(a.Coming.RenewAt) {
		a.Order, a.Coming = nil, raftfsm.Lease{}
		return errors.New("the authority's certificate is for another host, or due for renewal already: check this node's clock")
	}
	a.State, a.NextTry, a.Order.Challenge.Answer = raftfsm.Deploying, time.Now().Add(rolloutRecheck), ""
	proposal := raftfsm.Proposal{Tenant: name, Content: raftfsm.Content{Digest: v.Digest, Outline: v.Outline}, Document: v.Document, View: v.View}
	if v.Digest == a.Held.Digest { // it is served already
		a.Issuance = raftfsm.Issuance{Host: a.Host, State: raftfsm.Issued, Held: a.Coming, NextTry: a.Coming.RenewAt}
	}
	_, err = a.record(ctx, raftfsm.ACMEStep{Host: &a.Issuance, Change: changeOf(proposal, "from "+a.policy.Directory)})
	return err
}

// changeOf makes one that a freeze does not hold, since a certificate expires regardless.
func changeOf(p raftfsm.Proposal, note string) *raftfsm.Change {
	id := strings.ToLower(rand.Text()[:rolloutIDLength])
	return &raftfsm.Change{Rollout: id, Proposals: []raftfsm.Proposal{p}, Intent: pipeline.Intent{Undoes: true}, Note: note}
}

// leaseOf reads a certificate that a taster has passed. One that is not for the host has no dates, and so is due.
func (a *attempt) leaseOf(digest string, document []byte) raftfsm.Lease {
	lease := raftfsm.Lease{Digest: digest, Directory: a.policy.Directory}
	var body struct{ Certificate string }
	if json.Unmarshal(document, &body) != nil {
		return lease
	}
	if block, _ := pem.Decode([]byte(body.Certificate)); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil && leaf.VerifyHostname(a.Host) == nil {
			lease.NotAfter, lease.RenewAt = leaf.NotAfter, leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore)/3)
		}
	}
	return lease
}

func (s *session) open(sealed []byte) ([]byte, error) {
	key, err := s.Key()
	if err != nil {
		return nil, clusterError{err}
	}
	return key.Open(sealed)
}
