package handoff

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const turnSize = 8

// turn is a word of memory that the two ends of a session share: the number of the first offer that is
// nobody's yet. The worker claims an offer by moving the word past it, and the ingress recalls offers in
// the same way, so each is one side's alone even if the other is stopped at any instruction.
//
// The zero turn is not shared. The worker then has every offer, and none can be recalled.
type turn struct{ memory []byte }

// newTurn also returns a descriptor for the other end, which the caller closes.
func newTurn() (t turn, fd int, err error) {
	if fd, err = anonymousFile(); err != nil {
		return turn{}, 0, fmt.Errorf("make a file to share: %w", err)
	}
	if _, err = unix.Write(fd, make([]byte, turnSize)); err == nil {
		t, err = mapTurn(fd)
	}
	if err != nil {
		return turn{}, 0, errors.Join(err, unix.Close(fd))
	}
	return t, fd, nil
}

func mapTurn(fd int) (turn, error) {
	memory, err := unix.Mmap(fd, 0, turnSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return turn{memory}, err
}

func (t turn) shared() bool { return t.memory != nil }

func (t turn) word() *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&t.memory[0])) //nolint:gosec // a mapping is page-aligned
}

// claim reports whether the offer with that number is the worker's.
func (t turn) claim(offer uint64) bool {
	return !t.shared() || t.word().CompareAndSwap(offer, offer+1)
}

// recall takes back the unclaimed offers among those sent, and returns the number of the first.
func (t turn) recall(sent uint64) uint64 { return t.word().Swap(sent) }

func (t turn) close() {
	if t.shared() {
		_ = unix.Munmap(t.memory)
	}
}
