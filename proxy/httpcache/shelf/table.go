package shelf

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"lintel/cache/store/disk"
)

const (
	// tableFile names the layout, so that builds with different ones never share it.
	tableFile    = "responses-1"
	versionWords = 1 << 18
	claimWords   = 1 << 14
)

// table is what the workers share. Times in it are microseconds since 1970.
type table struct {
	summary
	secret atomic.Uint64 // so that nobody can choose keys that crowd one place
	clock  atomic.Int64  // moves at each Put and each Tidy, so that a hit need not ask the time

	counted       atomic.Bool // the slots have covered the files at least once
	surveyDue     atomic.Int64
	evictionLease atomic.Int64
	wanted        atomic.Int64 // the size of a record that was refused

	versions [versionWords]atomic.Uint32
	claims   [claimWords]atomic.Uint64
	shards   [shardCount]shard
}

// table returns nil while the table cannot be made, as on a full disk. Nothing is stored then.
func (s *Shelf) table() *table {
	if t := s.mapped.Load(); t != nil {
		return t
	}
	s.mapping.Lock()
	defer s.mapping.Unlock()
	if t := s.mapped.Load(); t != nil || time.Now().Before(s.retry) {
		return t
	}
	t, err := mapTable(s.config.RunDir)
	if err != nil {
		s.retry = time.Now().Add(remapPause)
		s.complain(err)
		return nil
	}
	if !t.counted.Load() && len(s.folders()) == 0 {
		t.surveyDue.Store(time.Now().Add(surveyInterval).UnixMicro())
		t.counted.Store(true)
	}
	s.mapped.Store(t)
	s.surveyIfDue(t, time.Now())
	return t
}

func mapTable(dir string) (*table, error) {
	path := filepath.Join(dir, tableFile)
	if !exists(path) {
		// Linked when it is whole, or one worker's zeros could land on what another has written.
		aside := path + "." + strconv.FormatUint(rand.Uint64(), 16)
		_ = os.Mkdir(dir, 0o700) // the write reports what matters
		err := os.WriteFile(aside, make([]byte, unsafe.Sizeof(table{})), 0o600)
		if err == nil {
			err = os.Link(aside, path)
		}
		_ = os.Remove(aside)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	t, err := disk.MapWords[table](path)
	if err == nil {
		t.secret.CompareAndSwap(0, rand.Uint64()|1)
	}
	return t, err
}

func (k Key) halves() (low, high uint64) {
	return binary.LittleEndian.Uint64(k.Sum[:8]), binary.LittleEndian.Uint64(k.Sum[8:])
}

// spread is the hash that places a key in the table.
func (t *table) spread(k Key) uint64 {
	const golden = 0x9e3779b97f4a7c15
	low, high := k.halves()
	h := t.secret.Load()
	for _, word := range [...]uint64{k.Tenant, low, high} {
		upper, lower := bits.Mul64(h^word, golden)
		h = upper ^ lower
	}
	return h
}

// version changes after the key's file has. Keys that share a word cost each other a read.
func (t *table) version(k Key) *atomic.Uint32 { return &t.versions[t.spread(k)%versionWords] }

// tick returns the time, or else the next moment that has not been given out.
func (t *table) tick(now time.Time) int64 {
	for {
		last := t.clock.Load()
		next := max(now.UnixMicro(), last+1)
		if last > now.Add(abandonedAfter).UnixMicro() { // the machine's clock was set back
			next = now.UnixMicro()
		}
		if t.clock.CompareAndSwap(last, next) {
			return next
		}
	}
}

// touch seldom writes, so that workers with the same hot record do not fight over its word.
func (t *table) touch(used *atomic.Int64) {
	if now := t.clock.Load() + 1; used != nil && used.Load() != now {
		used.Store(now)
	}
}

// lease takes a word for a term, unless another has it. A lease only saves work from being done twice.
func lease(word *atomic.Int64, now time.Time, term, longest time.Duration) bool {
	end := word.Load()
	if left := end - now.UnixMicro(); left > 0 && left <= 2*longest.Microseconds() {
		return false
	}
	return word.CompareAndSwap(end, now.Add(term).UnixMicro())
}
