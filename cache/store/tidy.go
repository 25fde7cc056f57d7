package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"time"

	"lintel/cache/hostmap"
)

const (
	// The log is compacted once minWaste bytes, and one part in wasteShare, have been superseded.
	// A segment is rewritten only if that frees one part in wasteShare of it.
	minWaste   = 1 << 20
	wasteShare = 4
	// Short of that, the last youngSize times minWaste bytes are compacted at each new minWaste.
	youngSize = 8
	// grace is how long, at least, an entry is kept after it was staged or its tenant was deleted.
	grace = time.Hour
	// quietTail is how much of the log Tidy leaves for the next Open to replay.
	quietTail = 32 << 10
	// A cache that gains more than importPace tenants from one Tidy to the next would outgrow a draft.
	importPace = 500
)

// errOvertaken ends background work whose ground has changed. It is taken up again when next due.
var errOvertaken = errors.New("overtaken by changes")

// upkeep is what the store remembers for Tidy.
type upkeep struct {
	opened time.Time
	spared map[segmentID]time.Time // when an entry in each was last staged, or its tenant deleted
	review time.Time               // when graces will have run out; zero if none is running

	pass  *pass           // the compaction under way
	draft *hostmap.Writer // the index that is being written anew: it gets every change too

	oldWaste    int    // what the last compaction left of the waste
	tenantsSeen int    // by the last Tidy
	restedAt    uint64 // the operation after which the index's pages were last given back
}

// Tidy does whatever upkeep is due, which is mostly none: call it every second or so. It syncs the
// index so that the next Open is short, compacts the log, rids the index of dead cells, and gives back
// memory. It holds up other calls only for short steps.
//
// Compaction keeps the live entries, their Previous, those within their grace, those that the store
// hands out meanwhile, and needed. It reads needed once, after it has begun and without any lock.
func (s *Store) Tidy(ctx context.Context, needed iter.Seq[Location]) error {
	s.tidying.Lock()
	defer s.tidying.Unlock()
	defer s.rest()
	pace := newPacer(ctx, restRatio)
	err := s.shortenTail()
	dropped := 0
	if scope, due := s.compactionDue(); err == nil && due {
		dropped, err = s.compact(pace, needed, scope)
	}
	if err == nil && s.redraftIsDue(dropped) {
		err = s.redraft(pace)
	}
	if err != nil && !errors.Is(err, errOvertaken) {
		return fmt.Errorf("tidy the cache: %w", err)
	}
	return nil
}

// rest gives back the pages and descriptors that operations have taken.
func (s *Store) rest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock != nil && s.restedAt != s.files.operation+1 {
		s.index.Rest()
		s.files.close()
		s.restedAt = s.files.operation + 1
	}
}

func (s *Store) shortenTail() error {
	s.mu.Lock()
	index, long := s.index, s.tail > quietTail
	s.mu.Unlock()
	if !long {
		return nil
	}
	flushed := index.Flush()
	return s.do(func() error {
		if s.index != index {
			return nil
		}
		if flushed != nil {
			s.stale = true // as after a failed checkpoint
			return flushed
		}
		return s.checkpoint()
	})
}

func (s *Store) compactionDue() (scope, bool) {
	s.mu.Lock()
	waste, fresh, review := s.waste, s.waste-s.oldWaste, s.review
	importing := s.tenants-s.tenantsSeen > importPace
	s.mu.Unlock()
	if !review.IsZero() && time.Now().After(review) || waste >= s.minWaste && waste >= logSize(s.dir)/wasteShare {
		return wholeLog, true
	}
	return youngLog, fresh >= s.minWaste && !importing
}

func logSize(dir string) (size int) {
	ids, _ := listSegments(dir) // compaction reports what is wrong
	for _, id := range ids {
		if info, err := os.Stat(id.path(dir)); err == nil {
			size += int(info.Size())
		}
	}
	return size
}

// redraftIsDue is told how many entries compaction has just dropped.
func (s *Store) redraftIsDue(dropped int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	importing := s.tenants-s.tenantsSeen > importPace
	s.tenantsSeen = s.tenants
	return !importing && (s.index.Load(nil) > crowdedLoad || dropped > s.index.Cells()/8 && dropped > s.tenants)
}

// spare begins a new grace for the entries of a segment that are not yet live, or whose tenant is gone.
func (s *Store) spare(id segmentID) {
	s.spared[id] = time.Now()
	if s.review.IsZero() {
		s.review = time.Now().Add(s.grace)
	}
}

// isSpared takes it that whoever had the store before spared everything at the last moment.
func (s *Store) isSpared(id segmentID) bool {
	return time.Since(s.opened) < s.grace || time.Since(s.spared[id]) < s.grace
}

func (s *Store) planReview() {
	maps.DeleteFunc(s.spared, func(_ segmentID, since time.Time) bool { return time.Since(since) >= s.grace })
	s.review = time.Time{}
	if len(s.spared) > 0 || time.Since(s.opened) < s.grace {
		s.review = time.Now().Add(s.grace)
	}
}

// standing is why an entry is kept, if it is.
type standing int

const (
	superseded standing = iota
	inService           // live, or in its tenant's lineage
	inGrace             // newer than those, or its tenant has none
)

func (s *Store) standingOf(name []byte, at Location) (standing, error) {
	value, err := s.index.Get(hostmap.Tenant, name)
	live := Location(value.Location)
	if err != nil || at == live {
		return inService, err
	}
	earlier, err := s.lineage(name)
	switch {
	case at == earlier[0] || at == earlier[1]:
		return inService, err
	case at > max(live, earlier[0], earlier[1]) && s.isSpared(at.segment()):
		return inGrace, err
	}
	return superseded, err
}
