package origin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
)

const (
	// knockTimeout bounds one look-up, connection and handshake.
	knockTimeout = time.Second
	// maxKnocking bounds a pool's knocks at one time, and maxKnocks those of a Survey.
	maxKnocking = 128
	maxKnocks   = 4096
)

// ErrUntried is a Survey's answer when it ran out of time or room, which says nothing of the origins.
var ErrUntried = errors.New("the origins were not all tried")

// Destination is the enabled origins of a group, as far as it takes to connect to them. It holds nothing.
type Destination struct {
	Group     string
	endpoints []*Endpoint
}

// Destinations returns the tenant's groups that a route uses, or all of a profile's that have origins.
// It copies what it keeps.
func (p *Pool) Destinations(t *fb.Tenant) ([]Destination, error) {
	used := map[int]bool{0: t.RoutesLength() == 0}
	var route fb.Route
	for i := range t.RoutesLength() {
		t.Routes(&route, i)
		used[int(route.OriginGroup())] = true
	}
	var (
		all   []Destination
		group fb.OriginGroup
		o     fb.Origin
	)
	for i := range t.OriginGroupsLength() {
		t.OriginGroups(&group, i)
		if isProfile := t.HostsLength() == 0; !used[i] && !isProfile || group.OriginsLength() == 0 {
			continue
		}
		d := Destination{Group: string(group.Name())}
		for j := range group.OriginsLength() {
			if group.Origins(&o, j); !o.Enabled() {
				continue
			}
			e, err := p.newEndpoint("", &o)
			if err != nil {
				return nil, fmt.Errorf("origin %d of group %q: %w", j+1, d.Group, err)
			}
			d.endpoints = append(d.endpoints, e)
		}
		all = append(all, d)
	}
	return all, nil
}

// Equal reports whether both are the same origins, reached in the same way.
func (d Destination) Equal(other Destination) bool {
	return d.Group == other.Group && slices.EqualFunc(d.endpoints, other.endpoints, func(a, b *Endpoint) bool { return a.key == b.key })
}

// Survey knocks at origins: it connects, shakes hands where there is TLS, and leaves. It sends no
// request, teaches the health table nothing, and tries equal origins once. It is safe for concurrent use.
type Survey struct {
	mu     sync.Mutex
	knocks map[address]func() error
}

type address struct {
	url      string
	settings [sha256.Size]byte
}

// Reach returns nil as soon as one of d's origins answers, and otherwise why the first to fail did.
func (s *Survey) Reach(ctx context.Context, d Destination) error {
	if len(d.endpoints) == 0 {
		return errors.New("all are disabled")
	}
	headStart := min(stagger, knockTimeout/time.Duration(4*len(d.endpoints)))
	outcomes := make(chan error, len(d.endpoints))
	var failure error
	for started, failed := 0, 0; failed < len(d.endpoints); {
		var next <-chan time.Time
		if started < len(d.endpoints) {
			knock := s.once(ctx, d.endpoints[started])
			started, next = started+1, time.After(headStart)
			go func() { outcomes <- knock() }()
		}
		select {
		case err := <-outcomes:
			if err == nil {
				return nil
			}
			if failed++; failure == nil || errors.Is(err, ErrUntried) {
				failure = err
			}
		case <-next:
		}
	}
	return failure
}

func (s *Survey) once(ctx context.Context, e *Endpoint) func() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := address{e.key.url, e.key.settings}
	if knock := s.knocks[key]; knock != nil {
		return knock
	}
	if len(s.knocks) == maxKnocks {
		return func() error { return ErrUntried }
	}
	if s.knocks == nil {
		s.knocks = map[address]func() error{}
	}
	s.knocks[key] = sync.OnceValue(func() error { return e.knock(ctx) })
	return s.knocks[key]
}

func (e *Endpoint) knock(survey context.Context) error {
	select {
	case e.pool.knocking <- struct{}{}:
		defer func() { <-e.pool.knocking }()
	case <-survey.Done():
		return ErrUntried
	}
	ctx, cancel := context.WithTimeout(survey, knockTimeout)
	defer cancel()
	conn, _, err := e.dial(ctx)
	if err == nil && e.tls != nil {
		conn, _, err = e.handshake(ctx, conn, e.protocol)
	}
	if err == nil {
		_ = conn.Close() // it has answered
		return nil
	}
	failure := dialFailure(err)
	if survey.Err() != nil || failure.Blame != exchange.BlameOrigin {
		return ErrUntried
	}
	return fmt.Errorf("%s: %s", e.key.url, reasonFor(failure))
}
