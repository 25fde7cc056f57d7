package shelf

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxRecord bounds a record: a part of 1 MiB, and a head.
	MaxRecord = 1<<20 + 128<<10
	// MaxFiles bounds the records on disk, however small they are.
	MaxFiles = 200_000

	remapPause     = time.Second
	complaintPause = time.Minute
)

var (
	// ErrTooLarge means that a record is over MaxRecord.
	ErrTooLarge = errors.New("the record is too large")
	// ErrNoRoom means that a record would pass a bound. Eviction may soon have made room.
	ErrNoRoom = errors.New("no room for the record")
)

// Key names a record.
type Key struct {
	Tenant uint64
	Sum    [16]byte
}

// Config says where a shelf is, and how large.
type Config struct {
	// Dir holds the records. It is made when it is needed, but its parent is not.
	Dir string
	// RunDir holds the table. It defaults to Dir.
	RunDir string
	// Disk is the bytes that all who share Dir may keep there, and Memory the bytes that this Shelf
	// may keep for itself. 0 turns a tier off.
	Disk, Memory int64
	// Worker tells this Shelf's memory from the others' in Measure.
	Worker int
	Log    *slog.Logger
}

// Shelf is one worker's way to the records.
type Shelf struct {
	config   Config
	maxFiles int64
	space    func(dir string) (free, size int64, err error)

	mapped  atomic.Pointer[table]
	mapping sync.Mutex
	retry   time.Time // of a mapping that failed

	memory  memory
	buffers buffers
	flights flights

	evicting, surveying chore
	closed              atomic.Bool
	complained          atomic.Int64
}

// Open creates and starts nothing: the first use does.
func Open(config Config) (*Shelf, error) {
	if config.Dir == "" || config.Disk < 0 || config.Memory < 0 {
		return nil, fmt.Errorf("cannot keep %d bytes on disk and %d in memory in the directory %q", config.Disk, config.Memory, config.Dir)
	}
	config.RunDir = cmp.Or(config.RunDir, config.Dir)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Shelf{config: config, maxFiles: MaxFiles, space: spaceOf}
	s.memory.limit = config.Memory
	return s, nil
}

// Close ends the work in the background. The records stay.
func (s *Shelf) Close() {
	s.closed.Store(true)
	s.evicting.wait()
	s.surveying.wait()
}

// KeyOf returns the key of what a tenant calls name.
func (s *Shelf) KeyOf(tenant uint64, name []byte) Key {
	sum := sha256.Sum256(name)
	return Key{Tenant: tenant, Sum: [16]byte(sum[:])}
}

// Get returns a record, which must be released. For one in memory it makes no system call and no allocation.
func (s *Shelf) Get(k Key) (Record, bool) {
	t := s.table()
	if t == nil {
		return Record{}, false
	}
	version := t.version(k).Load() // before the file is read, so that a copy is never newer than it says
	if c := s.memory.get(k, version); c != nil {
		t.touch(c.used)
		return Record{data: c.data}, true
	}
	if s.config.Disk == 0 {
		return Record{}, false
	}
	record, used, ok := s.load(t, k)
	if !ok {
		return Record{}, false
	}
	t.touch(used)
	if s.memory.admits(t.spread(k), len(record.data)) {
		s.remember(t, &hotCopy{key: k, version: version, data: bytes.Clone(record.data), used: used})
	}
	return record, true
}

// Has reports whether there is a record, without reading it. Get may still find it damaged.
func (s *Shelf) Has(k Key) bool {
	t := s.table()
	return t != nil && (s.memory.get(k, t.version(k).Load()) != nil || (s.config.Disk > 0 && s.onDisk(k)))
}

// Put stores the pieces as one record, and keeps none of them. The key's former record goes even if it fails.
func (s *Shelf) Put(k Key, pieces ...[]byte) error {
	t := s.table()
	if t == nil {
		return ErrNoRoom
	}
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	s.memory.forget(k)
	err := s.store(t, k, size, pieces)
	if err == nil {
		return nil
	}
	// Without a file to remove the version stays, or workers would void each other's copies in turn.
	s.discard(t, k)
	if size > MaxRecord || !s.memory.fits(size) {
		return err
	}
	s.remember(t, &hotCopy{key: k, version: t.version(k).Load(), data: bytes.Join(pieces, nil)})
	return nil
}

// Delete removes a record, for every worker.
func (s *Shelf) Delete(k Key) {
	if t := s.table(); t != nil {
		s.discard(t, k)
		t.version(k).Add(1)
		s.memory.forget(k)
	}
}

func (s *Shelf) remember(t *table, c *hotCopy) {
	t.memoryEvictions.Add(s.memory.add(c))
	s.publish(t, time.Now())
}

func (s *Shelf) complain(err error) {
	now, last := time.Now().UnixNano(), s.complained.Load()
	if now-last > int64(complaintPause) && s.complained.CompareAndSwap(last, now) {
		s.config.Log.Warn("the response cache cannot store on disk", "error", err)
	}
}
