package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/proxy/breaker"
	"lintel/proxy/exchange"
	"lintel/proxy/share"
)

var errLoadsPaused = errors.New("its loads keep failing, so the breaker is open")

// Breakers lists this worker's open breakers for a tenant. It loads nothing.
func (s *Server) Breakers(tenant string) []breaker.Status {
	now := time.Now()
	open := s.breakers.Open(tenant, now)
	if ref, ok := s.config.Cache.Find(tenant); ok {
		open = append(open, s.breakers.Open(loadSubject(ref.Location), now)...)
		open = append(open, s.breakers.OpenUnder(loadSubject(ref.Location)+"/", now)...)
	}
	return open
}

func (s *Server) overloaded() bool { return s.shares.Pressure() == share.Overloaded }

// loadSubject stands for the tenant in the breaker of its loads, so that a new revision starts with a closed one.
func loadSubject(l store.Location) string { return "@" + strconv.FormatUint(uint64(l), 10) }

// loadGuarded spares the worker from compiling, for every request, a revision that cannot be loaded.
func (s *Server) loadGuarded(l store.Location, flat []byte) (*revision, error) {
	subject := loadSubject(l)
	if decision, cause := s.breakers.Decide(subject, breaker.Load, s.overloaded(), time.Now()); decision != breaker.Run {
		return nil, fmt.Errorf("%w: %w", errLoadsPaused, cause)
	}
	r, err := s.load(l, flat)
	if s.breakers.Report(subject, breaker.Load, err, time.Now()) {
		var tenant string
		_ = s.read(l, func(t *fb.Tenant) error { // it may be as unreadable as it is unloadable
			tenant = string(t.Name())
			return nil
		})
		s.noteOpened(cmp.Or(tenant, subject), breaker.Load, err)
	}
	return r, err
}

func (s *Server) noteOpened(tenant string, f breaker.Feature, cause error) {
	s.config.Recorder.CountOpened(f)
	s.config.Log.Warn("a breaker has opened", "tenant", tenant, "feature", f.String(), "optional", f.Optional(), "cause", cause)
}

// repeats implements origin.Repeats.
type repeats struct{ *Server }

func (s repeats) Allow(tenant string) bool {
	decision, _ := s.breakers.Decide(tenant, breaker.Repeat, s.overloaded(), time.Now())
	return decision == breaker.Run
}

func (s repeats) Report(tenant string, failure *exchange.Failure) {
	var err error
	if failure != nil {
		err = errors.New(failure.Detail)
	}
	if s.breakers.Report(tenant, breaker.Repeat, err, time.Now()) {
		s.noteOpened(tenant, breaker.Repeat, err)
	}
}
