package acme

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"lintel/cache/vault"
	"lintel/node/nap"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const (
	maxAttempts = 8
	// maxTenantAttempts leaves room for others beside a tenant whose hosts are slow to fail.
	maxTenantAttempts = maxAttempts / 2
	// retryPause follows a failure of the cluster's own.
	retryPause = time.Second
	// longestSleep makes up for a clock that jumps.
	longestSleep = time.Minute
)

// Timing is how fast an Orderer goes.
type Timing struct {
	// Pace is the least time between two tries, and Poll that between two questions about one.
	Pace, Poll time.Duration
	// Backoff follows a first failure, and grows with each further one.
	Backoff time.Duration
}

// DefaultTiming keeps well within the public authorities' limits on requests.
func DefaultTiming() Timing {
	return Timing{Pace: 250 * time.Millisecond, Poll: 500 * time.Millisecond, Backoff: 15 * time.Second}
}

// Orderer works through the queue of certificates.
type Orderer struct {
	Replica *raftfsm.Replica
	Key     func() (*vault.Key, error)
	Taste   func(context.Context, []taster.Sample) ([]taster.Verdict, error)
	// Post returns once the living nodes answer the challenges as of a log index.
	Post func(ctx context.Context, index uint64)
	// Resolve is net.Resolver.LookupNetIP.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Timing  Timing
	Log     *slog.Logger
}

// Lead is for a leader that has caught up. It returns when ctx ends.
func (o *Orderer) Lead(ctx context.Context) {
	for ctx.Err() == nil {
		if err := o.serveTerms(ctx); err != nil {
			o.warn(ctx, err)
			nap.For(ctx, retryPause)
		}
	}
}

func (o *Orderer) warn(ctx context.Context, err error) {
	if ctx.Err() == nil && !errors.Is(err, raftfsm.ErrNotLeader) {
		o.Log.Warn("ordering certificates will be tried again", "error", err)
	}
}

// session is the work under one setting of the policy.
type session struct {
	*Orderer
	state  *raftfsm.State
	terms  uint64
	policy *pipeline.ACMEPolicy

	authority *authority // nil if nothing is to be ordered
	ended     chan string
	busy      map[string]string // the tenant of each host that is being tried
}

// serveTerms returns nil when the policy has changed.
func (o *Orderer) serveTerms(ctx context.Context) error {
	s := &session{Orderer: o, state: o.Replica.State(), ended: make(chan string, maxAttempts), busy: map[string]string{}}
	if err := s.state.Read(func(v raftfsm.View) { s.terms, s.policy = v.ACMETerms(), v.Policy().ACME }); err != nil {
		return err
	}
	if s.policy.Orders() {
		s.authority = newAuthority(s)
		defer s.authority.client.HTTPClient.CloseIdleConnections()
	}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	for ctx.Err() == nil {
		_, changed := s.state.Applied()
		var next move
		if err := s.state.Read(func(v raftfsm.View) { next = s.nextMove(v, time.Now()) }); err != nil || next.outdated {
			return err
		}
		if next.canvass {
			if _, err := s.record(ctx, raftfsm.ACMEStep{Canvass: true}); err != nil {
				return err
			}
		}
		if next.host != "" {
			s.busy[next.host] = next.tenant
			attempts.Go(func() { s.attend(ctx, next.host) })
			nap.For(ctx, o.Timing.Pace)
			continue
		}
		select {
		case <-changed:
		case host := <-s.ended:
			delete(s.busy, host)
		case <-time.After(next.wait):
		case <-ctx.Done():
		}
	}
	return nil
}

// move is what to do next.
type move struct {
	outdated, canvass bool
	tenant, host      string
	wait              time.Duration // if there is no host
}

// nextMove looks at no more tenants and hosts than are busy, and one more.
func (s *session) nextMove(v raftfsm.View, now time.Time) move {
	m := move{outdated: v.ACMETerms() != s.terms, canvass: v.Canvassing(), wait: longestSleep}
	isDue := func(at time.Time) bool {
		if at.After(now) {
			m.wait = min(m.wait, at.Sub(now))
		}
		return !at.After(now)
	}
	if s.authority == nil || len(s.busy) == maxAttempts || !isDue(v.Account().Hold.Until) {
		return m
	}
	load := map[string]int{}
	for _, tenant := range s.busy {
		load[tenant]++
	}
	for tenant, turn := range v.Turns() {
		if !isDue(turn) {
			break
		}
		for host, due := range v.Dues(tenant) {
			if load[tenant] >= maxTenantAttempts || !isDue(due) {
				break
			}
			if _, busy := s.busy[host]; !busy {
				m.tenant, m.host = tenant, host
				return m
			}
		}
	}
	return m
}

func (s *session) attend(ctx context.Context, host string) {
	if err := (&attempt{session: s}).run(ctx, host); err != nil {
		s.warn(ctx, fmt.Errorf("%s: %w", host, err))
		nap.For(ctx, retryPause)
	}
	s.ended <- host
}

// clusterError is a failure that is neither the host's nor the authority's.
type clusterError struct{ error }

func (e clusterError) Unwrap() error { return e.error }

// record commits a step only while this node leads, and returns its log index.
func (s *session) record(ctx context.Context, step raftfsm.ACMEStep) (uint64, error) {
	step.Terms = s.terms
	result, err := s.Replica.Propose(ctx, raftfsm.Command{ACME: &step})
	if err == nil && result.Refused {
		err = errors.New(result.Rejections[0].Message)
	}
	if err != nil {
		return 0, clusterError{err}
	}
	return result.Index, nil
}
