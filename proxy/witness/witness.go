// Package witness keeps, in a small mapped file, which revisions a process holds and which it is
// running code for. Another process can read that after a crash, or while the writer is stopped.
//
// A Record is safe for concurrent use, and stays mapped for the life of its process. It is bounded,
// and never fails or waits: what does not fit is left out, so testimony can be short but not false.
package witness

import (
	"fmt"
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
	running [maxRunning]atomic.Uint64
	held    [maxHeld]holding
}

const fileSize = int(unsafe.Sizeof(layout{}))

type holding struct {
	location atomic.Uint64
	since    atomic.Int64 // on the machine's monotonic clock; 0 in a free slot
}

// Record is the writing side. A nil Record does nothing.
type Record struct {
	file *layout
	mu   sync.Mutex // orders the writers of file.held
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
type Mark struct{ slot *atomic.Uint64 }

// Enter says that the caller now runs code for l, which will not wait on a peer.
func (r *Record) Enter(l store.Location) Mark {
	if r == nil || l == 0 {
		return Mark{}
	}
	for range maxTries {
		if slot := &r.file.running[rand.Uint32()%maxRunning]; slot.CompareAndSwap(0, uint64(l)) {
			return Mark{slot}
		}
	}
	return Mark{}
}

// Leave ends the stretch. It must be called only once, and a deferred call would wipe the evidence
// of a panic.
func (m Mark) Leave() {
	if m.slot != nil {
		m.slot.Store(0)
	}
}

// Loaded says that the process holds l from now on. If the record is full, the oldest gives way.
func (r *Record) Loaded(l store.Location) {
	if r == nil || l == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	oldest := &r.file.held[0]
	for i := 1; i < maxHeld && oldest.since.Load() != 0; i++ {
		if h := &r.file.held[i]; h.since.Load() < oldest.since.Load() {
			oldest = h
		}
	}
	// In this order, a death between two stores leaves a free slot and not a wrong one.
	oldest.location.Store(0)
	oldest.since.Store(int64(uptime()))
	oldest.location.Store(uint64(l))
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
