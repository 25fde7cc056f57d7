package proxy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime/debug"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/store/disk"
	"lintel/proxy/certs"
	"lintel/proxy/exchange"
)

var (
	errMissing  = errors.New("is not on this node")
	errWithheld = errors.New("is withheld")
)

// sharedError says that a tenant cannot be served for the sake of a shared thing.
type sharedError struct {
	name string
	err  error
}

func (e *sharedError) Error() string { return fmt.Sprintf("%s: %v", e.name, e.err) }
func (e *sharedError) Unwrap() error { return e.err }

// assembly is all that serves one request or handshake: a revision of the tenant, and one of each
// shared thing that it uses. Its holder releases it.
type assembly struct {
	own  *slot
	link *link // nil if the tenant has no profile

	certificate                    *certs.Set // nil unless it is a shared one
	profileTally, certificateTally *tally
}

// whole is the revision that serves, once assemble has succeeded.
func (a *assembly) whole() *revision {
	if a.link != nil {
		return a.link.revision
	}
	return a.own.revision
}

func (a *assembly) release() {
	if a.link != nil {
		a.link.release()
	}
	a.own.release()
}

// assembleLive is for a caller that has just seen that l is live. After an error it holds nothing.
func (s *Server) assembleLive(l store.Location) (a assembly, err error) {
	if a.own, err = s.revisions.holdLive(l); err == nil {
		if err = s.assemble(&a); err != nil {
			a.release()
		}
	}
	s.noteDamage(err)
	return a, err
}

// assemble adds to a.own what it uses, as that is live now. It allocates only to load.
func (s *Server) assemble(a *assembly) error { return s.assembleFrom(s, a) }

// assembleFrom takes the shared things from another server, so that a rehearsal need not load its own.
func (s *Server) assembleFrom(worker *Server, a *assembly) error {
	if post := a.own.revision.signpost; post != nil {
		return post
	}
	if name := a.own.revision.profile; name != "" {
		profile, tally, err := worker.holdShared(name)
		if err != nil {
			return err
		}
		a.profileTally = tally
		a.link, err = s.revisions.holdLink(a.own, profile, s.loadLink)
		profile.release()
		if err != nil {
			return &sharedError{name, err}
		}
	}
	if name := a.whole().certificate; name != "" {
		certificate, tally, err := worker.holdShared(name)
		if err != nil {
			return err
		}
		a.certificate, a.certificateTally = certificate.revision.certs, tally
		certificate.release()
	}
	return nil
}

// holdShared returns the live revision of a shared thing, or in a division perhaps the one before.
func (s *Server) holdShared(name string) (*slot, *tally, error) {
	t := &s.revisions
	ref, ok := s.config.Cache.Find(name)
	if !ok {
		return nil, nil, &sharedError{name, errMissing}
	}
	d, divided := t.divider.of(ref.Location)
	paired := divided && d.Predecessor != 0 && !d.Withhold
	if d.Predecessor != 0 && (d.Withhold || rand.N(2) == 0) {
		if old, err := t.holdLive(d.Predecessor); err == nil { // one that cannot be loaded is as good as none
			t.use(old)
			return old, old.revision.tallyOf(paired), nil
		}
	}
	if d.Withhold {
		return nil, nil, &sharedError{name, errWithheld}
	}
	live, err := t.holdLive(ref.Location)
	if err != nil {
		return nil, nil, &sharedError{name, err}
	}
	t.use(live)
	return live, live.revision.tallyOf(paired), nil
}

// lacksShared reports whether r names a shared thing that is gone, as an old revision may.
func (s *Server) lacksShared(r *revision) bool {
	for _, name := range [...]string{r.profile, r.certificate} {
		if name != "" {
			if _, ok := s.config.Cache.Find(name); !ok {
				return true
			}
		}
	}
	return false
}

func (s *Server) noteDamage(err error) {
	if errors.Is(err, store.ErrDamaged) && s.config.Damaged != nil {
		s.config.Damaged(err)
	}
}

// unloadable is the failure of a request whose tenant could not be assembled.
func unloadable(err error) *exchange.Failure {
	detail := "the tenant cannot be loaded"
	if shared, ok := errors.AsType[*sharedError](err); ok {
		why := "cannot be loaded"
		if errors.Is(err, errMissing) || errors.Is(err, errWithheld) || errors.Is(err, errWrongKind) {
			why = shared.err.Error()
		}
		detail = fmt.Sprintf("%s, which the tenant uses, %s", shared.name, why)
	}
	if errors.Is(err, errLoadsPaused) {
		detail += "; " + errLoadsPaused.Error()
	}
	return &exchange.Failure{
		Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable,
		Kind: "proxy_configuration_error", Detail: detail, Cause: err,
	}
}

// placeOf returns the key by which a tenant's workers are found. That is its own, but it follows its
// profile into quarantine: a profile that got no requests there could not show what they do to it.
func (s *Server) placeOf(ref store.Ref) uint64 {
	shards := s.config.Shards
	if !shards.Quarantining() || shards.Quarantines(ref.Key) {
		return ref.Key
	}
	key := ref.Key
	_ = s.read(ref.Location, func(t *fb.Tenant) error { // whoever serves it will meet the error
		if profile := store.KeyOf(string(t.Profile())); shards.Quarantines(profile) {
			key = profile
		}
		return nil
	})
	return key
}

// read calls use with the entry at l, which it must keep nothing of.
func (s *Server) read(l store.Location, use func(*fb.Tenant) error) (err error) {
	entry, err := s.config.Cache.Open(l)
	if err != nil {
		return err
	}
	defer entry.Release()
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	return use(fb.GetRootAsTenant(entry.Bytes(), 0))
}
