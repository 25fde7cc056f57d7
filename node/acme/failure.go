package acme

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"lintel/proxy/guard"
	"lintel/raftfsm"
)

const (
	backoffFactor  = 4
	longestBackoff = 6 * time.Hour
	longestOutage  = 10 * time.Minute
	// triesLeft is how many a certificate that is still good gets, at least, before it expires.
	triesLeft = 4
	maxError  = 512

	lookupTimeout = 5 * time.Second
	// Every so many tries go to the authority regardless, whose resolver may see what this node's does not.
	blindTry = 6
)

// fail records why a try failed, and when the next is.
func (a *attempt) fail(ctx context.Context, cause error, told advice) error {
	switch {
	case errors.Is(cause, errHeld):
		return nil // it is still due when the hold ends
	case concernsAll(cause, told, a.Host):
		return a.authority.hold(ctx, cause, told.retryAt)
	}
	a.authority.outages.Store(0)
	a.Failures++
	wait := backoff(a.Timing.Backoff, a.Failures)
	if left := time.Until(a.Held.NotAfter); left > 0 {
		wait = min(wait, max(left/triesLeft, a.Timing.Backoff))
	}
	a.State, a.Error, a.NextTry = raftfsm.Failed, describe(cause), time.Now().Add(max(wait, time.Until(told.retryAt)))
	if errors.Is(cause, context.DeadlineExceeded) { // it may yet come for the challenge
		a.Error = fmt.Sprintf("the authority has not finished the order in %v", attemptTimeout)
	} else if a.Order != nil {
		a.Order.Challenge.Answer = ""
	}
	_, err := a.save(ctx)
	return err
}

// backoff is the wait after so many failures, and up to a tenth more, so that hosts drift apart.
func backoff(first time.Duration, failures int) time.Duration {
	wait := first
	for i := 1; i < failures && wait < longestBackoff; i++ {
		wait *= backoffFactor
	}
	return min(wait+rand.N(wait/10+1), longestBackoff)
}

// concernsAll tells a failure of the authority or of the account from one of the host.
func concernsAll(cause error, told advice, host string) bool {
	problem, _ := errors.AsType[acme.Problem](cause)
	_, unregistered := errors.AsType[accountError](cause)
	_, unreachable := errors.AsType[*url.Error](cause)
	switch {
	case unregistered || problem.Type == acme.ProblemTypeAccountDoesNotExist || errors.Is(cause, errLater):
		return true
	case unreachable: // but an order that outlasts its try is only slow
		return !errors.Is(cause, context.DeadlineExceeded) || told.status == 0
	case problem.Type == acme.ProblemTypeRateLimited || told.status == http.StatusTooManyRequests:
		return !isAbout(problem, host)
	}
	return told.status > http.StatusInternalServerError
}

// isAbout reports whether a limit is on the host or its domain. ACME has no field for that, but
// authorities name what they have counted.
func isAbout(problem acme.Problem, host string) bool {
	if len(problem.Subproblems) > 0 || strings.Contains(problem.Detail, "exact set of") {
		return true
	}
	words := strings.FieldsFunc(problem.Detail, func(r rune) bool { return strings.ContainsRune(` "'[](),:;`, r) })
	return slices.ContainsFunc(words, func(word string) bool {
		word = strings.TrimSuffix(word, ".")
		return strings.Contains(word, ".") && strings.HasSuffix("."+host, "."+word)
	})
}

// describe words a failure for a tenant, and the same each time that it is the same.
func describe(cause error) string {
	text := cause.Error()
	if problem, ok := errors.AsType[acme.Problem](cause); ok {
		text = fmt.Sprintf("the authority says %s: %s", strings.TrimPrefix(problem.Type, acme.ProblemTypeNamespace), problem.Detail)
	} else if failed, ok := errors.AsType[*url.Error](cause); ok {
		text = failed.Err.Error()
	}
	return strings.ToValidUTF8(text[:min(len(text), maxError)], "")
}

// checkDNS spares a public authority's limits a host that has no address. A private one may have a
// resolver of its own, so it is always asked.
func (a *attempt) checkDNS(ctx context.Context) error {
	directory, err := url.Parse(a.policy.Directory)
	if err != nil || (a.Failures+1)%blindTry == 0 || strings.HasSuffix("."+a.Host, ".localhost") {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if addresses, _ := a.Resolve(ctx, "ip", directory.Hostname()); !slices.ContainsFunc(addresses, guard.IsPublic) {
		return nil
	}
	_, err = a.Resolve(ctx, "ip", a.Host+".")
	if failed, ok := errors.AsType[*net.DNSError](err); ok && failed.IsNotFound {
		return errors.New("its DNS is not ready: it has no address; point it at the nodes")
	}
	return nil
}
