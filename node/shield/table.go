package shield

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/store"
)

// A table is levels of buckets of slots. Each level has four times the buckets of the one before, and
// a page takes the first free slot of its buckets. So nothing ever moves, the file is as long as its
// busiest day needed, and a million pages take seven levels.
//
// A slot is a checksum, a key, and the live swap followed by the earlier ones.
const (
	firstBuckets = 128
	levels       = 10
	bucketSize   = 8 * slotSize
	slotSize     = 128

	tableFormat = 1 // seeds the checksum, so that a slot of any other is free
	keyAt       = 8
	swapsAt     = keyAt + len(key{})
	swapSize    = 25
)

var errTableFull = errors.New("the table of swaps is full")

// medium holds a table. What has not been written reads as zeros, or as io.EOF.
type medium interface {
	io.ReaderAt
	io.WriterAt
}

// table keeps pages, less their vetoes, out of the heap. It maps nothing, and needs no opening.
type table struct {
	medium medium
	bucket [bucketSize]byte
}

type (
	key  [16]byte
	slot [slotSize]byte
)

func keyOf(tenant string) key {
	sum := sha256.Sum256([]byte(tenant))
	return key(sum[:])
}

// find returns a tenant's slot and its offset. If it has none, the slot is empty, and the offset is
// that of one that was free at now, or -1.
func (t *table) find(k key, now time.Time) (found slot, at int64, err error) {
	at = -1
	start, buckets := int64(0), int64(firstBuckets)
	for level := range levels {
		offset := start + int64(binary.LittleEndian.Uint64(k[:])>>(4*level)%uint64(buckets))*bucketSize
		if err := t.read(t.bucket[:], offset); err != nil {
			return slot{}, -1, err
		}
		for i := 0; i < bucketSize; i += slotSize {
			s := (*slot)(t.bucket[i:])
			if key(s[keyAt:]) == k && s.sound() {
				return *s, offset + int64(i), nil
			}
			if at < 0 && !s.swap(0).recent(now) {
				at = offset + int64(i)
			}
			if key(s[keyAt:]) == (key{}) { // never used, so no page has had to look further
				return slot{}, at, nil
			}
		}
		start, buckets = start+buckets*bucketSize, 4*buckets
	}
	return slot{}, at, nil
}

func (t *table) read(into []byte, offset int64) error {
	n, err := t.medium.ReadAt(into, offset)
	if clear(into[n:]); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// get returns an empty page for one that cannot be read.
func (t *table) get(tenant string) Page {
	s, _, _ := t.find(keyOf(tenant), time.Time{})
	return s.page(tenant)
}

// update replaces a tenant's page with what change makes of it.
func (t *table) update(tenant string, now time.Time, change func(Page) Page) error {
	k := keyOf(tenant)
	old, at, err := t.find(k, now)
	next := slotOf(k, change(old.page(tenant)))
	switch {
	case err != nil:
		return err
	case next == old, old == slot{} && next.swap(0).Location == 0:
		return nil
	case at < 0:
		return errTableFull
	}
	_, err = t.medium.WriteAt(next[:], at)
	return err
}

// scan yields every page, without its tenant's name. It may run beside the other methods.
func (t *table) scan(yield func(Page) bool) {
	chunk := make([]byte, firstBuckets*bucketSize)
	for offset := int64(0); ; offset += int64(len(chunk)) {
		n, err := t.medium.ReadAt(chunk, offset)
		for i := 0; i+slotSize <= n; i += slotSize {
			s := (*slot)(chunk[i:])
			if s.swap(0).Location == 0 {
				continue
			}
			if !s.sound() { // it may have been read while it was written
				_, _ = t.medium.ReadAt(s[:], offset+int64(i))
			}
			if s.sound() && !yield(s.page("")) {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func slotOf(k key, page Page) (s slot) {
	copy(s[keyAt:], k[:])
	if page.Vetoes = nil; !page.blank() {
		s.setSwap(0, page.Live)
		for i, earlier := range page.Earlier {
			s.setSwap(1+i, earlier)
		}
	}
	binary.LittleEndian.PutUint64(s[:], s.checksum())
	return s
}

func (s *slot) page(tenant string) Page {
	page := Page{Tenant: tenant}
	for i := range 1 + maxEarlier {
		swap := s.swap(i)
		switch swap.Tenant = tenant; {
		case swap.Location == 0:
		case i == 0:
			page.Live = swap
		default:
			page.Earlier = append(page.Earlier, swap)
		}
	}
	return page
}

func (s *slot) checksum() uint64 { return xxhash.Sum64(s[keyAt:]) + tableFormat }
func (s *slot) sound() bool      { return binary.LittleEndian.Uint64(s[:]) == s.checksum() }

func (s *slot) setSwap(i int, swap Swap) {
	b := s[swapsAt+i*swapSize:]
	binary.LittleEndian.PutUint64(b, swap.Revision)
	binary.LittleEndian.PutUint64(b[8:], uint64(swap.Location))
	if !swap.At.IsZero() {
		binary.LittleEndian.PutUint64(b[16:], uint64(swap.At.UnixNano()))
	}
	b[24] = byte(swap.Standing)
}

func (s *slot) swap(i int) Swap {
	b := s[swapsAt+i*swapSize:]
	swap := Swap{
		Revision: binary.LittleEndian.Uint64(b),
		Location: store.Location(binary.LittleEndian.Uint64(b[8:])),
		Standing: Standing(b[24]),
	}
	if at := int64(binary.LittleEndian.Uint64(b[16:])); at != 0 {
		swap.At = time.Unix(0, at)
	}
	return swap
}
