// Package limit counts rates, and things that are held, over all of a node's workers.
//
// The counters are in one file of fixed size that every worker maps, so they outlive revisions and
// workers. Everything is safe for concurrent use, by goroutines and by processes. Nobody waits for a
// lock: a process may be killed or stopped anywhere. What a dead one held is given back as soon as it
// stands in somebody's way.
//
// A counter that is in use is never evicted. If there is no room for a new one the verdict is Full,
// and the caller decides. Tenants' own counters are apart from those of their clients, and the
// clients of one tenant can reach only a small part of theirs.
package limit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"lintel/cache/store/disk"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

const (
	// format is "LNTL" and the version of the layout.
	format = 0x4c4e544c_00000001

	tenantBuckets, clientBuckets = 1 << 12, 1 << 14
	tenantCells, clientCells     = 1 << 17, 1 << 19
	// lanes is how many places the clients of one tenant are spread over.
	lanes = 1024
	// spareCells is how far a count's cells may lie apart, beyond one for each worker.
	spareCells = 24
)

var errFormat = errors.New("the file has another format")

type layout struct {
	format atomic.Uint64
	salt   atomic.Uint64 // so that nobody can choose keys that meet another's
	owners atomic.Uint64 // how many have been handed out
	_      [5]uint64

	tenantRates [tenantBuckets]bucket
	clientRates [clientBuckets]bucket
	tenantHolds [tenantCells]atomic.Uint64
	clientHolds [clientCells]atomic.Uint64
}

// Verdict is the answer to a request for one more.
type Verdict uint8

// The verdicts.
const (
	Within Verdict = iota
	Over
	Full // the table has no room to count it
)

// Table is the node's counters, as one process maps them. A process opens it once, and keeps it for life.
type Table struct {
	shared *layout
	file   *os.File // its lock on the byte at owner is this process's sign of life
	owner  uint64
	reach  uint64 // of a count, in cells
	now    func() int64

	seenAlive [256]atomic.Uint64 // by owner: the owner and the tick
}

// Open maps the table at path, which it makes if there is none that this build can read. All who share
// it must give the same number of workers.
func Open(path string, workers int) (*Table, error) {
	t, err := open(path, workers)
	if errors.Is(err, errFormat) {
		if err = os.Remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
			t, err = open(path, workers)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the table of limits: %w", err)
	}
	return t, nil
}

func open(path string, workers int) (*Table, error) {
	shared, file, err := disk.OpenWords[layout](path)
	if err != nil {
		return nil, err
	}
	if shared.format.CompareAndSwap(0, format); shared.format.Load() != format {
		return nil, errors.Join(errFormat, disk.UnmapWords(shared), file.Close())
	}
	shared.salt.CompareAndSwap(0, rand.Uint64()|1)
	t := &Table{shared: shared, file: file, reach: uint64(workers + spareCells), now: func() int64 { return time.Now().UnixNano() }}
	if err := t.enrol(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return t, nil
}

// enrol finds this process a number that no living one has.
func (t *Table) enrol() (err error) {
	for range maxOwners {
		ticket := t.shared.owners.Add(1)
		t.owner = ticket % maxOwners
		if err = unix.FcntlFlock(t.file.Fd(), unix.F_SETLK, lockOf(t.owner)); err == nil {
			if ticket >= maxOwners {
				t.disown(t.shared.tenantHolds[:])
				t.disown(t.shared.clientHolds[:])
			}
			return nil
		}
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			break
		}
	}
	return err
}

func lockOf(owner uint64) *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: int64(owner), Len: 1}
}

// Key names a counter. It means the same in every process that shares the table.
type Key struct {
	id, place uint64
	client    bool
}

// Key returns the key of one of a tenant's own counters.
func (t *Table) Key(tenant, counter string) Key {
	id := xxhash.Sum64(fmt.Appendf(nil, "%x %q %q", t.shared.salt.Load(), tenant, counter))
	return Key{id: id | 1, place: id >> 1}
}

// For returns the key of the same counter for one client, named by any bytes: an address, or the
// value of a header. It does not allocate.
func (k Key) For(client []byte) Key {
	var digest xxhash.Digest
	digest.ResetWithSeed(k.id)
	_, _ = digest.Write(client) // never fails
	id := digest.Sum64()

	var lane [8]byte
	binary.LittleEndian.PutUint64(lane[:], k.id+(id>>1)%lanes)
	return Key{id: id | 1, place: xxhash.Sum64(lane[:]), client: true}
}
