// Package store keeps translated tenants on the node's disk. An append-only log of checksummed
// records is the truth; the hostmap is an index over it.
//
// One Store, in the master, writes a directory. Readers in other processes map it, and see each
// Commit at once. Both are safe for concurrent use.
//
// Tidy, which the master calls in the background, gives back the space of what is no longer needed.
//
// A crash at any point leaves a committed state. A damaged index is built again from the log.
// A damaged entry gives ErrDamaged for its tenant alone, and whenever the store finds that it has
// lost something, Mark returns nil so that the node offers every tenant again.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"lintel/cache/hostmap"
	"lintel/cache/store/disk"
)

var (
	// ErrDamaged means that an entry or a file is missing, or fails its check.
	ErrDamaged = disk.ErrDamaged
	// ErrNewerFormat means that a newer build wrote the cache. Open leaves it untouched; see SetAside.
	ErrNewerFormat = disk.ErrNewerFormat
	// ErrLocked means that another Store has the directory open.
	ErrLocked = errors.New("in use by another writer")
)

// checkpointInterval is how many bytes of log may pass before the index is synced, even in a burst
// of changes. It bounds what Open reads.
const checkpointInterval = 4 << 20

// temporarySuffix marks a file that is not in its place yet. Open removes any that a crash left.
const temporarySuffix = ".tmp"

// tuning is what tests vary.
type tuning struct {
	segmentSize, maxTail, reserveSize, minWaste int
	grace                                       time.Duration
	sync                                        disk.Sync
}

func usualTuning() tuning {
	return tuning{
		segmentSize: segmentTarget, maxTail: checkpointInterval, reserveSize: reserveSize, minWaste: minWaste,
		grace: grace, sync: (*os.File).Sync,
	}
}

// KeyOf hashes a tenant's name, for placing it in a shard. Two tenants may share a key.
func KeyOf(name string) uint64 { return xxhash.Sum64String(name) }

// Store is the cache's one writer.
type Store struct {
	tuning
	tidying sync.Mutex // held, before mu, for all of a Tidy
	mu      sync.Mutex
	dir     string
	lock    *os.File // nil once closed
	log     log
	files   entryFiles
	index   *hostmap.Writer
	stale   bool // the index must be built again before it is used
	tenants int
	mark    []byte
	waste   int      // see state
	floor   Location // Cached passes over what lies before

	tail int // bytes of log since the index's checkpoint
	upkeep

	// Either of these keeps a Commit from setting a mark, which would hide a loss from the node.
	damaged    map[Location]string // live entries that await their replacement, and whose they are
	unreported bool                // commits were lost, and Mark has not been asked since
}

// Open opens the cache in dir, or creates it. It reads only the end of the log, unless the index
// has to be built again.
func Open(dir string) (*Store, error) { return open(dir, usualTuning()) }

func open(dir string, t tuning) (*Store, error) {
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, fmt.Errorf("open cache %s: %w", dir, err)
	}
	s := &Store{dir: dir, lock: lock, log: log{dir: dir, tuning: t}, tuning: t, damaged: map[Location]string{}}
	s.files = entryFiles{dir: dir, open: map[segmentID]*openFile{}}
	s.upkeep = upkeep{opened: time.Now(), review: time.Now().Add(t.grace), spared: map[segmentID]time.Time{}}
	removeTemporaries(dir)
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("open cache %s: %w", dir, err), s.release())
	}
	s.unreported = false // whoever opens a store begins from its mark
	return s, nil
}

func removeTemporaries(dir string) {
	files, _ := os.ReadDir(dir) // one that stays only takes space
	for _, file := range files {
		if strings.HasSuffix(file.Name(), temporarySuffix) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}

func lockDirectory(dir string) (*os.File, error) {
	if err := disk.MakeDirs(dir); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// Live returns a tenant's live revision. It is not ok if there is none, or its entry is damaged.
func (s *Store) Live(name string) (revision uint64, location Location, ok bool) {
	var entry summary
	if err := s.do(func() (err error) { entry, location, err = s.live(name); return err }); err != nil {
		return 0, 0, false
	}
	return entry.revision, location, location != 0
}

// live reads a tenant's live entry. The Location is 0 unless there is a sound one.
func (s *Store) live(name string) (summary, Location, error) {
	value, err := s.index.Get(hostmap.Tenant, []byte(name))
	at := Location(value.Location)
	if err != nil || at == 0 {
		return summary{}, 0, err
	}
	entry, sound, err := s.files.read(at)
	if sound || err != nil {
		return entry, at, err
	}
	return summary{}, 0, s.noteDamaged(name, at)
}

// Mark returns the last mark that was committed, or nil if anything has been lost since.
// After a crash it may be an earlier mark, if only the mark had changed.
func (s *Store) Mark() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreported = false
	return bytes.Clone(s.mark)
}

// Tenants counts the live tenants, leaving out the things that they share.
func (s *Store) Tenants() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tenants
}

// Close lets another Store open the directory. Readers serve on.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	var err error
	if s.tail > 0 && !s.stale {
		err = s.checkpoint()
	}
	return errors.Join(err, s.release())
}

func (s *Store) release() (err error) {
	s.log.seal()
	s.files.close()
	if s.index != nil {
		err = s.index.Close()
	}
	// Unlock outright: a child that is being forked shares the descriptor for a moment.
	err = errors.Join(err, unix.Flock(int(s.lock.Fd()), unix.LOCK_UN), s.lock.Close())
	s.lock = nil
	return err
}

// do runs an operation under the lock. If that meets a damaged index, it runs again on a new one.
func (s *Store) do(operation func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return os.ErrClosed
	}
	s.files.begin()
	for range 2 {
		if s.stale {
			if err := s.rebuild(false); err != nil {
				return fmt.Errorf("rebuild the hostmap: %w", err)
			}
		}
		if err = operation(); !errors.Is(err, ErrDamaged) {
			return err
		}
		s.stale = true
	}
	return err
}

func (s *Store) state() state {
	return state{end: s.log.end, sealed: s.log.file == nil, tenants: s.tenants, mark: s.mark, floor: s.floor, waste: s.waste}
}

func (s *Store) checkpoint() error {
	if err := s.index.Checkpoint(s.state().encode()); err != nil {
		s.stale = true // after a failed sync, no later one says what is on disk
		return err
	}
	s.tail = 0
	return nil
}

// setMark changes the mark alone, in place: it costs no sync and no space.
func (s *Store) setMark(mark []byte) error {
	s.mark = mark
	return s.index.SetMemo(s.state().encode())
}
