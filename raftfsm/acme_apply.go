package raftfsm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"lintel/pipeline"
)

const (
	// orphanGrace is how long a certificate that came from a backup waits for its tenant.
	orphanGrace = time.Hour
	// redeployPause is how long a certificate that was rolled back waits to be tried again, for each time that it was.
	redeployPause = time.Minute
)

// ACMEStep is what the leader has done about certificates. One of Canvass, Account, Host and Drop is set.
type ACMEStep struct {
	// Terms is View.ACMETerms as it was. A step that a change of policy has overtaken is refused.
	Terms   uint64    `json:"terms"`
	Canvass bool      `json:"canvass,omitempty"`
	Account *Account  `json:"account,omitempty"`
	Host    *Issuance `json:"host,omitempty"`
	// Drop takes a host out of the queue, unless it is wanted again.
	Drop string `json:"drop,omitempty"`
	// Change stores the certificate of Host, or deletes that of Drop.
	Change *Change `json:"change,omitempty"`
}

func (a *applier) stepACME(s ACMEStep) (result Result) {
	if s.Terms != a.ACMETerms() || s.Drop != "" && a.WantsCertificate(s.Drop) {
		return refusal(StaleBase, "the policy or the tenant has changed meanwhile")
	}
	if s.Change != nil {
		if result = a.change(*s.Change); result.Refused {
			return result
		}
	}
	switch {
	case s.Canvass:
		a.canvass()
	case s.Account != nil:
		if hold := s.Account.Hold; hold.Reason != "" && hold.Reason != a.Account().Hold.Reason {
			a.tell(Event{Type: "certificates_held", Message: fmt.Sprintf("nothing is ordered until %s: %s", hold.Until.UTC().Format(time.RFC3339), hold.Reason)})
		}
		accounts.put(a.txn, []byte(accountKey), *s.Account)
	case s.Host != nil:
		a.progress(*s.Host)
	case s.Drop != "":
		if before, known := a.Issuance(s.Drop); known {
			a.requeue(before, Issuance{})
		}
	}
	return result
}

func (a *applier) progress(after Issuance) {
	before, known := a.Issuance(after.Host)
	if !known {
		return
	}
	if after.Tenant = before.Tenant; after.State == Failed && after.Error != before.Error {
		a.tellOfHost(after, "certificate_failed", after.Error)
	}
	a.requeue(before, after)
}

func (a *applier) tellOfHost(i Issuance, kind, message string) {
	event := Event{Type: kind, Message: i.Host + ": " + message}
	if i.Tenant != "" {
		event.Tenants = []string{i.Tenant}
	}
	a.tell(event)
}

// requeue replaces a host's record, and keeps the indexes in step. Either may be zero.
func (a *applier) requeue(before, after Issuance) {
	if before.Host != "" {
		issuances.remove(a.txn, []byte(before.Host))
		dues.remove(a.txn, before.dueKey())
		a.count(issuanceCountKey(before.State), -1)
	}
	if after.Host != "" {
		issuances.put(a.txn, []byte(after.Host), after)
		dues.put(a.txn, after.dueKey(), []byte{})
		a.count(issuanceCountKey(after.State), 1)
		a.sendToBack(after.Tenant)
	}
	if before.Host != "" && (after.Host == "" || before.Tenant != after.Tenant) {
		a.sendToBack(before.Tenant)
	}
	if was, is := before.challenge(), after.challenge(); was != is {
		if a.count(challengesKey, 1); is.Answer == "" {
			challenges.remove(a.txn, []byte(before.Host))
		} else {
			challenges.put(a.txn, []byte(after.Host), is)
		}
	}
}

func (i Issuance) dueKey() []byte {
	return slices.Concat(under(i.Tenant), instant(i.NextTry), []byte(i.Host))
}

func (i Issuance) challenge() Challenge {
	if i.Order == nil || i.Order.Challenge.Answer == "" {
		return Challenge{}
	}
	return i.Order.Challenge
}

// sendToBack gives a tenant its next turn: when its first host is due, but behind all who wait now.
func (a *applier) sendToBack(tenant string) {
	if old := turnTimes.get(a.txn, under(tenant)); old != nil {
		turns.remove(a.txn, slices.Concat(old, []byte(tenant)))
		turnTimes.remove(a.txn, under(tenant))
	}
	for _, due := range a.Dues(tenant) {
		if due.Before(a.now) {
			due = a.now
		}
		turns.put(a.txn, append(instant(due), tenant...), []byte{})
		turnTimes.put(a.txn, under(tenant), instant(due))
		break
	}
}

// noteACME keeps the queue in step with the live revisions of a tenant or a shared thing. It only adds:
// a host that has left is found out when it is next due.
func (a *applier) noteACME(name string, was, is live) {
	switch {
	case isIssued(name):
		a.noteIssued(strings.TrimPrefix(name, issuedPrefix), is)
	case was.complete.Number == is.complete.Number:
	case !IsShared(name):
		a.enqueue(name, is.complete)
	case is.complete.ACME != "true":
		automatic.remove(a.txn, []byte(name))
	case was.complete.ACME != "true":
		automatic.put(a.txn, []byte(name), []byte{1})
		canvasses.put(a.txn, []byte(name), under(name))
	}
}

// enqueue returns how many hosts it has looked at.
func (a *applier) enqueue(tenant string, complete Revision) int {
	if !a.UsesACME(complete) {
		return 0
	}
	for _, host := range slices.Sorted(slices.Values(complete.Hosts)) {
		before, known := a.Issuance(host)
		if known && before.Tenant == tenant {
			continue // a new revision does not cut a back-off short
		}
		after := before
		after.Host, after.Tenant, after.NextTry = host, tenant, a.now
		switch {
		case !known:
			after.State = Queued
		case before.State == Failed: // another tenant's failures are not this one's to see
			after.State, after.Failures, after.Error = Queued, 0, ""
		}
		a.requeue(before, after)
	}
	return len(complete.Hosts)
}

// noteIssued follows a host's certificate to the end of its rollout, or back.
func (a *applier) noteIssued(host string, is live) {
	before, known := a.Issuance(host)
	after := before
	switch {
	case is.pending.Number != 0:
		return
	case !known && is.complete.Exists():
		after = Issuance{Host: host, State: Queued, NextTry: a.now.Add(orphanGrace)}
	case !known:
		return
	case before.State == Deploying && is.complete.Digest == before.Coming.Digest:
		after = Issuance{Host: host, Tenant: before.Tenant, State: Issued, Held: before.Coming, NextTry: before.Coming.RenewAt}
		a.tellOfHost(after, "certificate_issued", "its new certificate lasts until "+after.Held.NotAfter.UTC().Format(time.RFC3339))
	case before.State == Deploying || before.Held.Digest != "" && is.complete.Digest != before.Held.Digest:
		after.State, after.Error, after.Coming = Failed, "its new certificate was rolled back", Lease{}
		after.Failures++
		after.NextTry = a.now.Add(time.Duration(after.Failures) * redeployPause)
		if is.complete.Digest != before.Held.Digest {
			after.Held = Lease{}
		}
		a.tellOfHost(after, "certificate_failed", after.Error)
	default:
		return
	}
	a.requeue(before, after)
}

// noteACMEPolicy gives a new start to whatever the old terms may have held up.
func (a *applier) noteACMEPolicy(patch *pipeline.PolicyPatch) {
	if patch.ACME == nil {
		return
	}
	a.count(acmeTermsKey, 1)
	account := a.Account()
	account.Hold = Hold{}
	accounts.put(a.txn, []byte(accountKey), account)
	if patch.ACME.Orders() {
		canvasses.put(a.txn, []byte(everyHost), []byte{0})
	}
}

// canvass carries a change to the next part of those whom it concerns.
func (a *applier) canvass() {
	name, from := a.nextCanvass()
	if name == "" {
		return
	}
	bucket, prefix, visit := users, under(name), func(tenant string) int {
		return a.enqueue(tenant, a.Revision(tenant, a.Tenant(tenant).Complete))
	}
	if name == everyHost {
		bucket, prefix, visit = blobs(issuances), nil, a.reconsider
	}
	var keys [][]byte
	for key := range bucket.scan(a.txn, prefix, from) {
		if keys = append(keys, bytes.Clone(key)); len(keys) > a.part {
			break
		}
	}
	work := 0
	for _, key := range keys {
		if work >= a.part {
			canvasses.put(a.txn, []byte(name), key)
			return
		}
		work += max(visit(string(key[len(prefix):])), 1)
	}
	canvasses.remove(a.txn, []byte(name))
}

// reconsider makes a host due if it has failed, or has its certificate from another directory.
func (a *applier) reconsider(host string) int {
	before, _ := a.Issuance(host)
	policy := a.Policy().ACME
	if policy.Orders() && before.Tenant != "" && (before.State == Failed || before.State == Issued && before.Held.Directory != policy.Directory) {
		after := before
		after.State, after.NextTry, after.Failures, after.Error = Queued, a.now, 0, ""
		a.requeue(before, after)
	}
	return 1
}
