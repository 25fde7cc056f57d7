package cidrset

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
)

const (
	fanout = 16
	// The bytes of a key.
	width4, width6 = 4, 16
)

// key is an address as a number.
type key struct{ high, low uint64 }

func keyOf(a netip.Addr) key {
	if a.Is4() {
		b := a.As4()
		return key{low: uint64(binary.BigEndian.Uint32(b[:]))}
	}
	b := a.As16()
	return key{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

func (k key) compare(other key) int {
	if k.high != other.high {
		return cmp.Compare(k.high, other.high)
	}
	return cmp.Compare(k.low, other.low)
}

// next reports false for the last address of its family.
func (k key) next(width int) (key, bool) {
	low, carry := bits.Add64(k.low, 1, 0)
	high, carry := bits.Add64(k.high, 0, carry)
	return key{high, low}, carry == 0 && (width == width6 || low <= math.MaxUint32)
}

func (k key) appendTo(b []byte, width int) []byte {
	if width == width4 {
		return binary.LittleEndian.AppendUint32(b, uint32(k.low))
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, k.low), k.high)
}

// span is the addresses from first to last.
type span struct{ first, last key }

func spanOf(p netip.Prefix) span {
	first, free := keyOf(p.Masked().Addr()), p.Addr().BitLen()-p.Bits()
	return span{first, key{first.high | (1<<max(free-64, 0) - 1), first.low | (1<<free - 1)}}
}

// tree is sorted keys. Its first level has them all, and each level above has the first of each node below.
type tree []level

type level struct {
	nodes []byte // the last is filled up with the greatest key
	count int
}

// levelCounts returns how many keys each level of a tree has.
func levelCounts(keys int) (counts []int) {
	for ; keys > fanout; keys = nodesFor(keys) {
		counts = append(counts, keys)
	}
	if keys > 0 {
		counts = append(counts, keys)
	}
	return counts
}

func nodesFor(keys int) int { return (keys + fanout - 1) / fanout }

func treeSize(keys, width int) (size int) {
	for _, count := range levelCounts(keys) {
		size += nodesFor(count) * fanout * width
	}
	return size
}

// growTree completes a tree whose keys are b[start:].
func growTree(b []byte, start, width int) []byte {
	for i, count := range levelCounts((len(b) - start) / width) {
		below := start
		if i > 0 {
			start = len(b)
			for at := below; at < start; at += fanout * width {
				b = append(b, b[at:at+width]...)
			}
		}
		for range (nodesFor(count)*fanout - count) * width {
			b = append(b, 0xFF)
		}
	}
	return b
}

// cutTree takes a tree from the start of b, which must be long enough.
func cutTree(b []byte, keys, width int) (t tree, rest []byte) {
	for _, count := range levelCounts(keys) {
		size := nodesFor(count) * fanout * width
		t, b = append(t, level{b[:size], count}), b[size:]
	}
	return t, b
}

// rank is how many of the keys are no greater than k.
func (t tree) rank(k key, width int) (rank int) {
	for i, node := len(t)-1, 0; i >= 0; i, node = i-1, rank-1 {
		keys := t[i].nodes[node*fanout*width:]
		if rank = (node + 1) * fanout; width == width4 {
			rank -= countAbove4((*[fanout * width4]byte)(keys), k)
		} else {
			rank -= countAbove6((*[fanout * width6]byte)(keys), k)
		}
		if rank = min(rank, t[i].count); rank == 0 {
			break
		}
	}
	return rank
}

// countAbove4 has no branch to mispredict.
func countAbove4(node *[fanout * width4]byte, k key) (n int) {
	for i := range fanout {
		n += int((k.low - uint64(binary.LittleEndian.Uint32(node[i*width4:]))) >> 63)
	}
	return n
}

// countAbove6 reads the whole node, so that its cache lines are fetched side by side.
func countAbove6(node *[fanout * width6]byte, k key) (n int) {
	for i := range fanout {
		_, borrow := bits.Sub64(k.low, binary.LittleEndian.Uint64(node[i*width6:]), 0)
		_, borrow = bits.Sub64(k.high, binary.LittleEndian.Uint64(node[i*width6+8:]), borrow)
		n += int(borrow)
	}
	return n
}
