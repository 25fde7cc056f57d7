package shelf

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	surveyInterval = 10 * time.Minute
	// surveyTerm is how long a survey has before another worker begins one.
	surveyTerm = time.Minute
	// abandonedAfter is when a file that is still being written is taken to have lost its writer.
	abandonedAfter = time.Minute
	// fileIdle is how long a file stays unread. That is how those of a deleted tenant go.
	fileIdle = 72 * time.Hour
)

// chore is work that one goroutine at most does in the background.
type chore struct{ running sync.Mutex }

func (c *chore) start(closed *atomic.Bool, due func() bool, work func()) {
	if !c.running.TryLock() {
		return
	}
	if closed.Load() || !due() {
		c.running.Unlock()
		return
	}
	go func() {
		defer c.running.Unlock()
		work()
	}()
}

func (c *chore) wait() {
	c.running.Lock()
	defer c.running.Unlock()
}

// Tidy is to be called every few seconds. It does nothing on a node that has never stored a record,
// or for a nil Shelf, and leaves what is slow to the background.
func (s *Shelf) Tidy(now time.Time) {
	if s == nil || (s.mapped.Load() == nil && !exists(s.config.Dir)) {
		return
	}
	t := s.table()
	if t == nil {
		return
	}
	t.tick(now)
	s.memory.tidy(now)
	s.publish(t, now)
	s.surveyIfDue(t, now)
	if held := t.held(); held.files > 0 {
		if limit, err := s.limit(t); err == nil && !held.within(limit.less(highWater)) {
			s.evictSoon(t, now)
		}
	}
}

func (s *Shelf) surveyIfDue(t *table, now time.Time) {
	s.surveying.start(&s.closed, func() bool { return lease(&t.surveyDue, now, surveyTerm, surveyInterval) }, func() {
		next := now.Add(surveyInterval).UnixMicro()
		if s.survey(t, now) {
			t.counted.Store(true)
		} else {
			next = 0
		}
		t.surveyDue.CompareAndSwap(now.Add(surveyTerm).UnixMicro(), next) // unless one was asked for meanwhile
	})
}

// survey makes the slots match the files, and removes those that are idle or abandoned. It reports
// whether it got to the end.
func (s *Shelf) survey(t *table, now time.Time) bool {
	for shard := range uint16(shardCount) {
		t.recount(shard)
	}
	unmatched := map[Key][]slot{}
	for at := range t.taken() {
		switch k := t.keyOf(at); {
		case s.closed.Load():
			return false
		case !t.unchanged(at):
		case !at.state.settled():
			if now.Sub(time.UnixMicro(at.state.born())).Abs() > abandonedAfter {
				_ = os.Remove(s.aside(k, at)) // it may have got no further, or have been renamed
				s.discard(t, k)
				t.free(at)
			}
		case t.shardOf(k) != at.shard: // garbled, so that find would never see it
			t.free(at)
		case now.Sub(time.UnixMicro(t.usedOf(at).Load())) > fileIdle:
			s.discard(t, k)
		default:
			unmatched[k] = append(unmatched[k], at)
		}
	}
	for _, folder := range s.folders() {
		if s.closed.Load() {
			return false
		}
		entries, _ := os.ReadDir(folder) // what cannot be listed holds nothing
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				s.match(t, filepath.Join(folder, entry.Name()), info, unmatched, now)
			}
		}
	}
	for k, slots := range unmatched {
		t.disown(k, slots...)
	}
	return true
}

// match takes a file's slot out of unmatched, or gives it one, or removes the file.
func (s *Shelf) match(t *table, path string, info os.FileInfo, unmatched map[Key][]slot, now time.Time) {
	k, named := parseKey(info.Name())
	if !named || path != filepath.Clean(s.path(k)) || info.Size() > int64(maxFile) {
		if now.Sub(info.ModTime()).Abs() > abandonedAfter {
			_ = os.Remove(path) // or else at the next survey
		}
		return
	}
	blocks := blocksOf(info.Size())
	if i := slices.IndexFunc(unmatched[k], func(at slot) bool { return at.state.blocks() == blocks }); i >= 0 {
		unmatched[k] = slices.Delete(unmatched[k], i, i+1)
		return
	}
	if slots, writing := t.find(k); writing || !slices.Equal(slots, unmatched[k]) {
		return // it was put during the survey
	}
	if at, ok := t.take(k, newState(t.tick(now), blocks), info.ModTime().UnixMicro()); ok && t.settle(at) {
		t.version(k).Add(1) // so that copies learn of the slot
	} else {
		s.discard(t, k)
	}
}
