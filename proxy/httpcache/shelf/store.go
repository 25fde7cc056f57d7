package shelf

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

// A tenth of the disk is left free for the rest of the node, within these bounds.
const (
	floorShare = 10
	minFloor   = 64 << 20
	maxFloor   = 2 << 30
)

// limit is what the files may take now: the bound, or less on a disk that is near its floor.
func (s *Shelf) limit(t *table) (load, error) {
	held := t.held()
	free, size, err := s.space(s.config.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		if held.files > 0 { // the folder was deleted
			t.surveyDue.Store(0)
			defer s.surveyIfDue(t, time.Now())
		}
		_ = os.Mkdir(s.config.Dir, 0o700) // the second try reports what matters
		free, size, err = s.space(s.config.Dir)
	}
	floor := min(max(size/floorShare, minFloor), maxFloor)
	return load{bytes: max(0, min(s.config.Disk, held.bytes+free-floor)), files: s.maxFiles}, err
}

// store writes a record's file.
func (s *Shelf) store(t *table, k Key, size int, pieces [][]byte) error {
	if size > MaxRecord {
		return ErrTooLarge
	}
	if s.config.Disk == 0 {
		return ErrNoRoom
	}
	at, err := s.reserve(t, k, blocksOf(int64(headerSize+size)))
	if err == nil {
		err = s.install(t, k, at, pieces)
	}
	if err != nil {
		t.refusals.Add(1)
		if !errors.Is(err, ErrNoRoom) {
			s.complain(err)
		}
	}
	return err
}

// reserve counts a file and then checks the count, so workers cannot pass the bound together.
func (s *Shelf) reserve(t *table, k Key, blocks int64) (slot, error) {
	limit, err := s.limit(t)
	if err != nil {
		return slot{}, err
	}
	if !t.counted.Load() || blocks*blockSize > limit.bytes {
		return slot{}, ErrNoRoom
	}
	now := time.Now()
	born := t.tick(now)
	at, ok := t.take(k, newState(born, blocks), born)
	if !ok {
		return slot{}, ErrNoRoom
	}
	held := t.held()
	if !held.within(limit) {
		t.free(at)
		t.wanted.Store(blocks * blockSize)
		err = ErrNoRoom
	}
	if !held.within(limit.less(highWater)) {
		s.evictSoon(t, now)
	}
	return at, err
}

func (s *Shelf) install(t *table, k Key, at slot, pieces [][]byte) error {
	aside := s.aside(k, at)
	err := writeFile(aside, k, pieces)
	former, _ := t.find(k)
	if err == nil {
		err = unix.Rename(aside, s.path(k))
	}
	if err != nil {
		_ = unix.Unlink(aside) // or else the survey does
		t.free(at)
		return err
	}
	t.version(k).Add(1)
	t.free(former...)
	if !t.settle(at) {
		return ErrNoRoom
	}
	t.version(k).Add(1) // a copy made since the rename would never note its use in this slot
	return nil
}

// load reads a record's file. It also returns where to note its use, if the file has a slot yet.
func (s *Shelf) load(t *table, k Key) (_ Record, used *atomic.Int64, ok bool) {
	slots, _ := t.find(k)
	record, err := s.readFile(k)
	if errors.Is(err, disk.ErrDamaged) {
		s.discard(t, k)
	} else if errors.Is(err, fs.ErrNotExist) {
		t.disown(k, slots...)
	}
	if len(slots) > 0 {
		used = t.usedOf(slots[0])
	}
	return record, used, err == nil
}

// discard removes a key's file, if it has one, and with it the copies in memory.
func (s *Shelf) discard(t *table, k Key) {
	slots, _ := t.find(k)
	if err := unix.Unlink(s.path(k)); err == nil {
		t.version(k).Add(1)
		t.free(slots...)
	} else if errors.Is(err, fs.ErrNotExist) {
		t.disown(k, slots...)
	}
}

// disown frees slots whose file has gone.
func (t *table) disown(k Key, slots ...slot) {
	if len(slots) > 0 {
		t.version(k).Add(1)
		t.free(slots...)
	}
}
