package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/translate"
	"lintel/proxy/origin"
)

const (
	// ReachLimit bounds Reach. Two tries fit in it, unless they have to queue.
	ReachLimit = 3 * time.Second
	// reachPause comes before the second try, so that an origin which is restarting may be back.
	reachPause = 200 * time.Millisecond
)

// Reach is what came of connecting to a revision's origins. The zero value holds nothing against it.
type Reach struct {
	Unreachable  string // a clause
	WasReachable bool   // the predecessor's origins answered at that time
}

// Reach connects to the origins of each revision that has none or others before it. It loads no revision.
func (s *Server) Reach(ctx context.Context, list []Succession) []Reach {
	ctx, cancel := context.WithTimeout(ctx, ReachLimit)
	defer cancel()
	var tries surveys
	return inParallel(list, func(succession Succession) Reach {
		next, err := s.destinations(succession.Live)
		if err != nil {
			s.config.Log.Warn("cannot try a revision's origins", "error", err)
			return Reach{}
		}
		var old []origin.Destination
		if succession.Predecessor != 0 {
			old, _ = s.destinations(succession.Predecessor) // one that cannot be read is as good as none
		}
		if slices.EqualFunc(next, old, origin.Destination.Equal) {
			return Reach{}
		}
		var worst Reach
		for _, r := range inParallel(next, func(d origin.Destination) Reach { return tries.reach(ctx, d, old) }) {
			if worst.Unreachable == "" || r.WasReachable && !worst.WasReachable {
				worst = r
			}
		}
		return worst
	})
}

// destinations links a tenant with its live profile, so that only its own change shows.
func (s *Server) destinations(l store.Location) (all []origin.Destination, err error) {
	find := func(t *fb.Tenant) (err error) {
		all, err = s.origins.Destinations(t)
		return err
	}
	err = s.read(l, func(own *fb.Tenant) error {
		name := string(own.Profile())
		if name == "" {
			return find(own)
		}
		ref, ok := s.config.Cache.Find(name)
		if !ok {
			return &sharedError{name, errMissing}
		}
		return s.read(ref.Location, func(profile *fb.Tenant) error {
			flat, err := translate.Link(own.Table().Bytes, profile.Table().Bytes, nil)
			if err != nil {
				return err
			}
			return find(fb.GetRootAsTenant(flat, 0))
		})
	})
	return all, err
}

type surveys struct{ first, second origin.Survey }

// reach tries d twice, and beside the second try what it replaces among old.
func (s *surveys) reach(ctx context.Context, d origin.Destination, old []origin.Destination) Reach {
	if err := s.first.Reach(ctx, d); err == nil || errors.Is(err, origin.ErrUntried) {
		return Reach{}
	}
	time.Sleep(reachPause)
	if i := slices.IndexFunc(old, func(o origin.Destination) bool { return o.Group == d.Group }); i >= 0 {
		old = old[i : i+1]
	}
	errs := inParallel(append([]origin.Destination{d}, old...), func(d origin.Destination) error { return s.second.Reach(ctx, d) })
	if errs[0] == nil || errors.Is(errs[0], origin.ErrUntried) {
		return Reach{}
	}
	return Reach{
		Unreachable:  fmt.Sprintf("no origin of the group %s can be reached (%v)", d.Group, errs[0]),
		WasReachable: len(old) > 0 && errors.Join(errs[1:]...) == nil,
	}
}

func inParallel[In, Out any](items []In, f func(In) Out) []Out {
	results := make([]Out, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { results[i] = f(item) })
	}
	wg.Wait()
	return results
}
