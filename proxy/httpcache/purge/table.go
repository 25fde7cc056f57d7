package purge

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	// Lease is how long a node's workers trust its table after it last knew of every purge.
	Lease = 4 * time.Second
	// shelter is how long a response is served, once the lease has lapsed, to spare its origin.
	shelter = 2 * time.Second
	// recheck is how soon a reader notices that the table's file has been replaced.
	recheck = 200 * time.Millisecond

	tableMagic = 0x4c50_5552_4745_0001 // it ends with the format's version
	forever    = math.MaxInt64

	rowBits = 14
	rowSize = 1 << rowBits
	// A slot is a log index, above so many bits of the key of the tenant that was last put there.
	markBits = 20
	markMask = 1<<markBits - 1
)

type table struct {
	magic atomic.Uint64
	// epoch is random. Stamps of another are void.
	epoch atomic.Uint64
	// edition is random too, and changes whenever the slots and lists are begun afresh.
	edition atomic.Uint64
	// index is what new stamps get. Every purge up to it is in the slots and lists.
	index atomic.Uint64
	// leaseEnd is in Unix nanoseconds.
	leaseEnd atomic.Int64

	// These are for the writer alone.
	owner, boot, checksum atomic.Uint64

	// A tenant has a slot in each row, and has had no purge after the older of the two.
	rows [2][rowSize]atomic.Uint64
}

func (t *table) slots(tenant uint64) [2]*atomic.Uint64 {
	return [2]*atomic.Uint64{&t.rows[0][tenant>>markBits%rowSize], &t.rows[1][tenant>>(markBits+rowBits)%rowSize]}
}

// distrusts reports whether a purge that the table has not heard of may cover what was fetched then.
func (t *table) distrusts(fetched, now int64) bool {
	end := t.leaseEnd.Load()
	// A lease that is too long means that the clock has been set back.
	if end == forever || now < end && end-now < int64(2*Lease) {
		return false
	}
	return fetched < end || time.Duration(now-fetched).Abs() > shelter
}

func tablePath(dir string) string { return filepath.Join(dir, "table") }
func listsPath(dir string) string { return filepath.Join(dir, "lists") }

func listPath(dir string, tenant uint64) string {
	return filepath.Join(listsPath(dir), fmt.Sprintf("%016x", tenant))
}

// findTable returns nil unless the table's file is there, and whole.
func findTable(dir string) os.FileInfo {
	info, err := os.Stat(tablePath(dir))
	if err != nil || info.Size() < int64(unsafe.Sizeof(table{})) {
		return nil
	}
	return info
}
