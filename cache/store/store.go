// Package store keeps translated tenants on the node's disk. An append-only log of checksummed
// records is the truth; the hostmap is an index over it.
//
// One Store, in the master, writes a directory. Readers in other processes map it, and see each
// Commit at once. Both are safe for concurrent use.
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
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"lintel/cache/hostmap"
	"lintel/cache/store/disk"
)

var (
	// ErrDamaged means that an entry or a file is missing, or fails its check.
	ErrDamaged = disk.ErrDamaged
	// ErrNewerFormat means that a newer build wrote the cache. It is left untouched.
	ErrNewerFormat = disk.ErrNewerFormat
	// ErrLocked means that another Store has the directory open.
	ErrLocked = errors.New("in use by another writer")
)

// checkpointInterval is how many bytes of log may pass before the index is synced. It bounds what Open reads.
const checkpointInterval = 4 << 20

// KeyOf hashes a tenant's name, for placing it in a shard. Two tenants may share a key.
func KeyOf(name string) uint64 { return xxhash.Sum64String(name) }

// Store is the cache's one writer.
type Store struct {
	mu      sync.Mutex
	dir     string
	lock    *os.File // nil once closed
	log     log
	index   *hostmap.Writer
	stale   bool // the index must be built again before it is used
	tenants int
	mark    []byte
	waste   int      // see state
	floor   Location // Cached passes over what lies before

	tail, maxTail int // bytes of log since the index's checkpoint

	// Either of these keeps a Commit from setting a mark, which would hide a loss from the node.
	damaged    map[Location]string // live entries that await their replacement, and whose they are
	unreported bool                // commits were lost, and Mark has not been asked since
}

// Open opens the cache in dir, or creates it. It reads only the end of the log, unless the index
// has to be built again.
func Open(dir string) (*Store, error) { return open(dir, segmentTarget, checkpointInterval) }

func open(dir string, segmentSize, maxTail int) (*Store, error) {
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, fmt.Errorf("open cache %s: %w", dir, err)
	}
	s := &Store{dir: dir, lock: lock, log: log{dir: dir, target: segmentSize}, maxTail: maxTail, damaged: map[Location]string{}}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("open cache %s: %w", dir, err), s.release())
	}
	s.unreported = false // whoever opens a store begins from its mark
	return s, nil
}

func lockDirectory(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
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

// Cached finds a sound entry for a revision that was staged at any time.
func (s *Store) Cached(name string, revision uint64, digest string) (Location, bool) {
	entry, at, ok := s.find(name, hostmap.Revision, revisionKey(name, revision, digest))
	if !ok || entry.digest != digest {
		return 0, false
	}
	return at, true
}

// Live returns a tenant's live revision. It is not ok if there is none, or its entry is damaged.
func (s *Store) Live(name string) (revision uint64, location Location, ok bool) {
	entry, at, ok := s.find(name, hostmap.Tenant, []byte(name))
	return entry.revision, at, ok
}

// find reads the entry that one of a tenant's keys leads to.
func (s *Store) find(name string, kind hostmap.Kind, key []byte) (entry summary, at Location, sound bool) {
	err := s.do(func(files entryFiles) error {
		value, err := s.index.Get(kind, key)
		if at = Location(value.Location); err != nil || at == 0 || kind == hostmap.Revision && at < s.floor {
			return err
		}
		if entry, sound, err = files.read(at); sound || err != nil {
			return err
		}
		live, err := s.index.Get(hostmap.Tenant, []byte(name))
		if err != nil || live != value {
			return err
		}
		return s.noteDamaged(name, at)
	})
	if err != nil || !sound {
		return summary{}, 0, false
	}
	return entry, at, true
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
	if s.index != nil {
		err = s.index.Close()
	}
	// Unlock outright: a child that is being forked shares the descriptor for a moment.
	err = errors.Join(err, unix.Flock(int(s.lock.Fd()), unix.LOCK_UN), s.lock.Close())
	s.lock = nil
	return err
}

// do runs an operation under the lock. If that meets a damaged index, it runs again on a new one.
func (s *Store) do(operation func(entryFiles) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return os.ErrClosed
	}
	files := newEntryFiles(s.dir)
	defer files.close()
	for range 2 {
		if s.stale {
			if err := s.rebuild(false); err != nil {
				return fmt.Errorf("rebuild the hostmap: %w", err)
			}
		}
		if err = operation(files); !errors.Is(err, ErrDamaged) {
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
