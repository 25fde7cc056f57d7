package store

import (
	"errors"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	// maxTouched bounds the entries that may change hands during a compaction before it gives way.
	maxTouched = 1 << 19
	// maxShadowed bounds the removed keys that segments left as they are may still bind.
	maxShadowed = 1 << 17
)

// scope is how much of the log a compaction goes through.
type scope int

const (
	wholeLog scope = iota + 1
	// youngLog is the last segments, where the tenants that change often leave their waste. Its cost
	// does not depend on the size of the cache.
	youngLog
)

// pass is one compaction. It goes through the sealed segments from the oldest, and finishes with each
// before it begins the next, so the log comes to the same state wherever a crash stops it.
type pass struct {
	store *Store
	pace  *pacer
	scope scope
	freed int // bytes

	needed  map[Location]struct{}
	touched map[Location]struct{} // handed out or displaced since the pass began; under the store's lock
	// shadowed holds the removed keys that an earlier segment still binds. Only their removals must stay.
	shadowed map[hostKey]struct{}
}

// touch has the compaction under way keep entries, since someone may now hold their Locations.
func (s *Store) touch(entries ...Location) {
	if s.pass == nil {
		return
	}
	for _, at := range entries {
		s.pass.touched[at] = struct{}{}
	}
	if len(s.pass.touched) > maxTouched {
		s.pass = nil
	}
}

// compact returns how many entries it dropped.
func (s *Store) compact(pace *pacer, needed iter.Seq[Location], scope scope) (dropped int, err error) {
	p := &pass{store: s, pace: pace, scope: scope, needed: map[Location]struct{}{}, touched: map[Location]struct{}{}, shadowed: map[hostKey]struct{}{}}
	defer p.end()
	var extents []extent
	if err := s.do(func() (err error) { extents, err = p.begin(); return err }); err != nil {
		return 0, err
	}
	for at := range needed {
		p.needed[at] = struct{}{}
	}
	if scope == youngLog {
		extents = youngest(extents, youngSize*s.minWaste)
	}
	for i := range len(extents) - 1 {
		n, err := p.compact(extents[i], &extents[i+1])
		if dropped += n; err != nil {
			return dropped, err
		}
	}
	return dropped, nil
}

// youngest returns the last extents that fit in size, and at least the open one and the one before it.
func youngest(extents []extent, size int) []extent {
	first := len(extents)
	for first > 0 && (size >= extents[first-1].size || len(extents)-first < 2) {
		first--
		size -= extents[first].size
	}
	return extents[first:]
}

// begin puts the state in a new segment, so that neither Open nor the mark depends on an earlier one.
// It returns the whole log, that segment last.
func (p *pass) begin() ([]extent, error) {
	s := p.store
	s.log.seal()
	next := s.state()
	if p.scope == wholeLog {
		next.waste = 0
	}
	if _, err := s.write([]record{encodeCommit(next, nil)}, nil, ordinary); err != nil {
		return nil, err
	}
	if s.waste = next.waste; p.scope == wholeLog {
		s.planReview()
	}
	for range 2 { // a checkpoint is itself durable only after the next
		if err := s.checkpoint(); err != nil {
			return nil, err
		}
	}
	whole, err := findStretch(s.dir, 0)
	if err != nil {
		return nil, err
	}
	s.pass = p
	return whole.extents, removeStrays(whole)
}

func (p *pass) end() {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pass, s.oldWaste = nil, 0
	if p.scope == youngLog {
		s.waste = max(0, s.waste-p.freed)
		s.oldWaste = s.waste
	}
}

// removeStrays deletes the segments that the chain passes over, as after a crash while one was removed.
func removeStrays(whole stretch) error {
	ids, err := listSegments(whole.dir)
	for _, id := range ids {
		if !slices.ContainsFunc(whole.extents, func(e extent) bool { return e.id == id }) {
			err = errors.Join(err, os.Remove(id.path(whole.dir)))
		}
	}
	return err
}

// step runs an operation under the store's lock, unless the pass has been called off.
func (p *pass) step(operation func() error) error {
	if err := p.pace.pause(); err != nil {
		return err
	}
	return p.store.do(func() error {
		if p.store.pass != p {
			return errOvertaken
		}
		return operation()
	})
}

// compact removes a segment, rewrites it, or leaves it as it is.
func (p *pass) compact(e extent, next *extent) (dropped int, err error) {
	found, err := p.sift(e)
	if err != nil {
		return 0, err
	}
	s, done := p.store, false
	linked := !e.headless && !next.headless && next.previousEnd == locate(e.id, e.to)
	switch {
	case len(found.kept) == 0 && !found.lossy && linked:
		done, err = p.drop(e, found, func() error {
			if err := writeHeader(next.id.path(s.dir), e.previousEnd, s.sync); err != nil {
				return err
			}
			next.previousEnd = e.previousEnd
			return os.Remove(e.id.path(s.dir))
		})
	case packedSize(found.kept) <= e.size-e.size/wasteShare || len(p.shadowed)+len(found.shadowed) > maxShadowed:
		temporary := filepath.Join(s.dir, "packed"+temporarySuffix)
		if err := s.sync.Write(temporary, pack(e, found.kept, found.lossy)); err != nil {
			return 0, err
		}
		defer os.Remove(temporary)
		done, err = p.drop(e, found, func() error { return s.sync.Install(temporary, e.id.path(s.dir)) })
	}
	if !done {
		maps.Copy(p.shadowed, found.shadowed)
		return 0, err
	}
	p.freed += e.size - packedSize(found.kept)
	return len(found.dropped), err
}

// drop carries out replace, unless an entry that would be lost has been handed out since the sifting.
func (p *pass) drop(e extent, found sifted, replace func() error) (done bool, err error) {
	// While the old file is open, freeing its blocks waits, and so does not happen under the lock.
	old, err := os.Open(e.id.path(p.store.dir))
	if err != nil {
		return false, err
	}
	defer old.Close()
	err = p.step(func() error {
		if done = !slices.ContainsFunc(found.dropped, p.wasTouched); !done {
			return nil
		}
		p.store.files.forget(e.id)
		return replace()
	})
	return done, err
}

func (p *pass) wasTouched(at Location) bool {
	_, touched := p.touched[at]
	return touched
}
