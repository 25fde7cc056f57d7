package shard

import (
	"sync/atomic"

	"lintel/cache/store/disk"
)

const (
	// QuarantineSeats is how many quarantine workers a node may have. They are numbered after the others.
	QuarantineSeats = suspectSeats + convictSeats + orderedSeats

	suspectSeats, convictSeats, orderedSeats = 8, 6, 2

	bankSize = 8192 // cells; well above the most tenants that are ever in quarantine
	seatMask = 0xff
)

// Overrides moves tenants from their shards to quarantine workers. It is a file that the master writes
// and the other processes map, so all see a move at once. A nil Overrides moves nobody.
type Overrides struct {
	current atomic.Uint64 // 0 if nobody is moved, or else 1 + the bank in use
	changes atomic.Uint64
	// A cell is 0, or a tenant's key with 1 + its seat in place of the low byte. The bank that is not
	// in use is the one written.
	banks [2][bankSize]atomic.Uint64
}

// OpenOverrides maps the file at path for the life of the process, and makes it if need be.
func OpenOverrides(path string) (*Overrides, error) { return disk.MapWords[Overrides](path) }

// Set replaces all the moves by seats, which goes by tenants' keys. One caller at a time may use it.
func (o *Overrides) Set(seats map[uint64]int) {
	if o == nil {
		return
	}
	defer o.changes.Add(1)
	if len(seats) == 0 {
		o.current.Store(0)
		return
	}
	spare := o.current.Load() % 2
	bank := &o.banks[spare]
	for i := range bank {
		bank[i].Store(0)
	}
	for key, seat := range seats {
		if cell := find(bank, key); cell != nil {
			cell.Store(key&^seatMask | uint64(seat+1))
		}
	}
	o.current.Store(spare + 1)
}

func (o *Overrides) generation() uint64 {
	if o == nil {
		return 0
	}
	return o.changes.Load()
}

// Any reports whether some tenant is in quarantine.
func (o *Overrides) Any() bool { return o != nil && o.current.Load() != 0 }

// Seat returns where a tenant is in quarantine, if it is.
func (o *Overrides) Seat(key uint64) (seat int, ok bool) {
	if o == nil {
		return 0, false
	}
	current := o.current.Load()
	if current == 0 {
		return 0, false
	}
	cell := find(&o.banks[(current-1)%2], key)
	if cell == nil {
		return 0, false
	}
	seat = int(cell.Load()&seatMask) - 1
	return seat, seat >= 0 && seat < QuarantineSeats
}

// find returns the cell that has key, or the empty one where it belongs, or nil if the bank is full.
func find(bank *[bankSize]atomic.Uint64, key uint64) *atomic.Uint64 {
	for i := range uint64(bankSize) {
		cell := &bank[(key>>8+i)%bankSize]
		if held := cell.Load(); held == 0 || held&^seatMask == key&^seatMask {
			return cell
		}
	}
	return nil
}

// Ward is a range of quarantine seats, whose tenants never share a worker with those of another.
type Ward int

// The wards, in the order of their seats.
const (
	Suspects Ward = iota
	Convicts
	Ordered // by an operator
)

// Seats returns a ward's first seat, and the one after its last.
func (w Ward) Seats() (first, end int) {
	bounds := [...]int{0, suspectSeats, suspectSeats + convictSeats, QuarantineSeats}
	return bounds[w], bounds[w+1]
}

// WardOf returns the ward that a seat is in.
func WardOf(seat int) (w Ward) {
	for _, end := w.Seats(); seat >= end; _, end = w.Seats() {
		w++
	}
	return w
}
