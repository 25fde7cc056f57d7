package share

import (
	"sync/atomic"
	"time"
)

const (
	boardBits = 6
	// An epoch is about 134 ms, and a tenant is active for activeEpochs after a request.
	epochShift   = 27
	activeEpochs = 15
	// scatter is odd, and has its bits well mixed.
	scatter = 0x9e3779b97f4a7c15
)

// board tells a node's workers whether more than one tenant is active, on any of them. Each word is part
// of a tenant's key and an epoch. Any bytes are valid, so a damaged file misleads only for seconds.
type board [1 << boardBits]atomic.Uint64

func epochOf(now time.Time) uint32 { return uint32(now.UnixNano() >> epochShift) }

// post chooses another word in each epoch, so that no tenant hides another for long.
func (b *board) post(key uint64, now time.Time) {
	epoch := uint64(epochOf(now))
	word := key<<32 | epoch
	if slot := &b[(key^epoch*scatter)*scatter>>(64-boardBits)]; slot.Load() != word {
		slot.Store(word)
	}
}

func (b *board) hasCompany(now time.Time) bool {
	var first uint64
	next := epochOf(now) + 1 // another worker may be in it already
	for i := range b {
		switch word := b[i].Load(); {
		case next-uint32(word) > activeEpochs:
		case first == 0:
			first = word
		case first>>32 != word>>32:
			return true
		}
	}
	return false
}
