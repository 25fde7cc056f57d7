// Package witness keeps, in a small mapped file, which revisions a process holds and which it is
// running code for, on whose request. Another process can read that after a crash, or while the
// writer is stopped.
//
// A Record is safe for concurrent use, and stays mapped for the life of its process. It is bounded,
// and never fails or waits: what does not fit is left out, so testimony can be short but not false.
package witness

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"lintel/cache/store"
)

const (
	format     = 0x4c4e5457_00000001 // "LNTW", and the version of the layout
	maxRunning = 512
	maxHeld    = 1024
	maxTries   = 32 // to find a free slot among the running
)

// layout is the file. A location of 0 marks a free slot.
type layout struct {
	format  atomic.Uint64
	running [maxRunning]stretch
	held    [maxHeld]holding
}

const fileSize = int(unsafe.Sizeof(layout{}))

type stretch struct {
	location atomic.Uint64
	profile  atomic.Uint64 // that the revision is linked with, or 0
	request  note
}

type holding struct {
	location atomic.Uint64
	since    atomic.Int64 // on the machine's monotonic clock; 0 in a free slot
}

// Record is the writing side. A nil Record does nothing.
type Record struct {
	file *layout

	mu       sync.Mutex // orders the writers of file.held
	favoured [maxHeld]bool
}

// Create starts an empty record. It replaces whatever is at path, so a predecessor's must be read first.
func Create(path string) (*Record, error) {
	file, err := create(path)
	if err != nil {
		return nil, fmt.Errorf("create the witness file: %w", err)
	}
	return &Record{file: file}, nil
}

func create(path string) (*layout, error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".witness-*")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	defer os.Remove(f.Name())
	// Real zeros, not a hole: on a full disk, the first store into a hole would be a SIGBUS.
	if _, err := f.Write(make([]byte, fileSize)); err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(f.Fd()), 0, fileSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	file := view(data)
	file.format.Store(format)
	if err := os.Rename(f.Name(), path); err != nil {
		_ = unix.Munmap(data) // fails only on bad arguments
		return nil, err
	}
	return file, nil
}

func view(data []byte) *layout { return (*layout)(unsafe.Pointer(&data[0])) }

// Mark is one stretch of code that runs for a revision. The zero Mark does nothing.
type Mark struct{ slot *stretch }

// Enter says that the caller now runs code for l, which will not wait on a peer.
func (r *Record) Enter(l store.Location) Mark { return r.EnterLinked(l, 0) }

// EnterLinked is Enter for a tenant's revision that is linked with a profile's.
func (r *Record) EnterLinked(l, profile store.Location) Mark {
	if r == nil || l == 0 {
		return Mark{}
	}
	for range maxTries {
		if slot := &r.file.running[rand.Uint32()%maxRunning]; slot.location.CompareAndSwap(0, uint64(l)) {
			if profile != 0 {
				slot.profile.Store(uint64(profile))
			}
			return Mark{slot}
		}
	}
	return Mark{}
}

// Leave ends the stretch. It must be called only once, and a deferred call would wipe the evidence
// of a panic.
func (m Mark) Leave() {
	if m.slot != nil {
		m.slot.request.erase()
		if m.slot.profile.Load() != 0 {
			m.slot.profile.Store(0)
		}
		m.slot.location.Store(0)
	}
}

// Loaded says that the process holds l from now on. If the record is full, the oldest gives way.
func (r *Record) Loaded(l store.Location) {
	if r == nil || l == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	oldest := r.makeRoom()
	// In this order, a death between two stores leaves a free slot and not a wrong one.
	oldest.location.Store(0)
	oldest.since.Store(int64(uptime()))
	oldest.location.Store(uint64(l))
}

// makeRoom returns a free slot, or else the oldest, sparing the favoured for as long as there is another.
func (r *Record) makeRoom() *holding {
	best, least := 0, int64(math.MaxInt64)
	for i := 0; i < maxHeld && least != 0; i++ {
		rank := r.file.held[i].since.Load()
		if rank != 0 && r.favoured[i] {
			rank += math.MaxInt64 / 2
		}
		if rank < least {
			best, least = i, rank
		}
	}
	r.favoured[best] = false
	return &r.file.held[best]
}

// Favour keeps l, which has been loaded, from giving way to the many that a scan loads. If half of the
// record is favoured already, the oldest of those loses its favour.
func (r *Record) Favour(l store.Location) {
	if r == nil || l == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	count, oldest := 0, -1
	for i := range r.file.held {
		h := &r.file.held[i]
		if r.favoured[i] = r.favoured[i] && h.since.Load() != 0 || h.location.Load() == uint64(l); !r.favoured[i] {
			continue
		}
		if count++; oldest < 0 || h.since.Load() < r.file.held[oldest].since.Load() {
			oldest = i
		}
	}
	if count > maxHeld/2 {
		r.favoured[oldest] = false
	}
}

// Released undoes one call of Loaded.
func (r *Record) Released(l store.Location) {
	if r == nil || l == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.file.held {
		if h := &r.file.held[i]; h.location.Load() == uint64(l) {
			h.location.Store(0)
			h.since.Store(0)
			return
		}
	}
}

// uptime is a monotonic clock that all processes share, as Go's own is not.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only on bad arguments
	return time.Duration(now.Nano())
}
