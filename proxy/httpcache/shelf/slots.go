package shelf

import (
	"encoding/binary"
	"iter"
	"sync/atomic"
)

const (
	shardCount = 256
	// shardSlots leaves room for chance: MaxFiles puts 781 in the mean shard.
	shardSlots = 1024
	blockSize  = 4 << 10
	blockBits  = 9 // enough for the blocks of the largest file
)

// shard has a slot for each of its keys' files. A slot is taken before its file is written and freed
// after it is removed, so whenever a worker dies, the count is too high and never too low.
type shard struct {
	states            [shardSlots]atomic.Uint64
	tenant, low, high [shardSlots]atomic.Uint64
	used              [shardSlots]atomic.Int64
}

// state is a slot's birth, its file's blocks, and whether that has been renamed. 0 is a free slot.
// No two are born at once, so a state is never mistaken for a later one.
type state uint64

const settled state = 1

func newState(born, blocks int64) state { return state(born<<blockBits|blocks) << 1 }
func (s state) born() int64             { return int64(s >> (1 + blockBits)) }
func (s state) blocks() int64           { return int64(s>>1) & (1<<blockBits - 1) }
func (s state) settled() bool           { return s&settled != 0 }

func blocksOf(fileSize int64) int64 { return (fileSize + blockSize - 1) / blockSize }

// slot is a place in the table, as it was when it was seen.
type slot struct {
	shard, index uint16
	state        state
}

// load is an amount of disk.
type load struct{ bytes, files int64 }

func (l load) within(limit load) bool { return l.bytes <= limit.bytes && l.files <= limit.files }

// A shard's total is its blocks, its files, and a count of the times that it was written.
const (
	totalBlockBits = 20
	totalFileBits  = 12
	totalTurn      = 1 << (totalBlockBits + totalFileBits)
)

func (s *summary) held() (sum load) {
	for i := range s.totals {
		total := int64(s.totals[i].Load() % totalTurn)
		sum.bytes += total % (1 << totalBlockBits) * blockSize
		sum.files += total >> totalBlockBits
	}
	return sum
}

// recount sums a shard afresh after each change, so that a total cannot drift.
func (t *table) recount(shard uint16) {
	for {
		before := t.totals[shard].Load()
		total := before - before%totalTurn + totalTurn
		for i := range shardSlots {
			if s := state(t.shards[shard].states[i].Load()); s != 0 {
				total += 1<<totalBlockBits + uint64(s.blocks())
			}
		}
		if t.totals[shard].CompareAndSwap(before, total) {
			return
		}
	}
}

func (t *table) shardOf(k Key) uint16 { return uint16(t.spread(k) >> 32 % shardCount) }

// take gives a key a slot, unless its shard is full.
func (t *table) take(k Key, s state, used int64) (slot, bool) {
	number := t.shardOf(k)
	shard := &t.shards[number]
	for i := range uint16(shardSlots) {
		if shard.states[i].Load() == 0 && shard.states[i].CompareAndSwap(0, uint64(s)) {
			low, high := k.halves()
			shard.tenant[i].Store(k.Tenant)
			shard.low[i].Store(low)
			shard.high[i].Store(high)
			shard.used[i].Store(used)
			t.recount(number)
			return slot{number, i, s}, true
		}
	}
	return slot{}, false
}

// settle fails if the slot was given up for abandoned.
func (t *table) settle(s slot) bool {
	return t.shards[s.shard].states[s.index].CompareAndSwap(uint64(s.state), uint64(s.state|settled))
}

func (t *table) unchanged(s slot) bool {
	return state(t.shards[s.shard].states[s.index].Load()) == s.state
}

// free leaves alone a slot that has changed since it was seen.
func (t *table) free(slots ...slot) {
	for _, s := range slots {
		if t.shards[s.shard].states[s.index].CompareAndSwap(uint64(s.state), 0) {
			t.recount(s.shard)
		}
	}
}

func (t *table) usedOf(s slot) *atomic.Int64 { return &t.shards[s.shard].used[s.index] }

func (t *table) keyOf(s slot) Key {
	shard := &t.shards[s.shard]
	k := Key{Tenant: shard.tenant[s.index].Load()}
	binary.LittleEndian.PutUint64(k.Sum[:8], shard.low[s.index].Load())
	binary.LittleEndian.PutUint64(k.Sum[8:], shard.high[s.index].Load())
	return k
}

// find returns a key's settled slots, and whether another is being written. Their files were renamed
// before the call, so whoever then replaces or removes the key's file may free them. There are
// several only after workers have put one key at the same time.
func (t *table) find(k Key) (found []slot, writing bool) {
	number := t.shardOf(k)
	shard := &t.shards[number]
	low, _ := k.halves()
	for i := range uint16(shardSlots) {
		if shard.low[i].Load() != low {
			continue
		}
		switch s := (slot{number, i, state(shard.states[i].Load())}); {
		case s.state == 0 || t.keyOf(s) != k:
		case s.state.settled():
			found = append(found, s)
		default:
			writing = true
		}
	}
	return found, writing
}

// taken yields the slots that are not free.
func (t *table) taken() iter.Seq[slot] {
	return func(yield func(slot) bool) {
		for number := range uint16(shardCount) {
			if t.totals[number].Load()%totalTurn == 0 {
				continue
			}
			for i := range uint16(shardSlots) {
				if s := state(t.shards[number].states[i].Load()); s != 0 && !yield(slot{number, i, s}) {
					return
				}
			}
		}
	}
}
