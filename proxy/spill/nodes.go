package spill

import (
	"cmp"
	"hash/crc32"
	"slices"
)

// Distance is how far off another node is.
type Distance int

// The distances, nearest first.
const (
	SameZone Distance = iota
	SameRegion
	Elsewhere
)

// MaxStrain is the Strain of a node that has no worker fit for more, or is not ready.
const MaxStrain = 4

// Node is another node that is thought to be alive.
type Node struct {
	ID       string
	Region   string
	Address  string // of its cluster port
	Distance Distance
	Strain   int // the quarters of its workers that are down or overloaded
	// OtherPool is set if it runs other revisions, so that it is asked only for what this node may not serve.
	OtherPool bool
	// Ahead is set if its revisions are the newer, so that it may have a tenant that this node takes to be elsewhere.
	Ahead bool
}

// Within returns the nodes of some regions, or with nil all the nodes.
func Within(nodes []Node, regions []string) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return regions != nil && !slices.Contains(regions, n.Region) })
}

// Beyond returns, for each region but these, the first of its nodes that is Ahead.
func Beyond(nodes []Node, regions []string) (firsts []Node) {
	for _, n := range nodes {
		if n.Ahead && !slices.Contains(regions, n.Region) && !slices.ContainsFunc(firsts, func(first Node) bool { return first.Region == n.Region }) {
			firsts = append(firsts, n)
		}
	}
	return firsts
}

// Rank orders nodes for a host: the nearest first, and among those the least strained, but last of all
// any at MaxStrain. Ties fall the same way each time, so that one host's trouble reaches few nodes.
func Rank(nodes []Node, host string) []Node {
	lot := func(n Node) uint32 { return crc32.ChecksumIEEE([]byte(host+n.ID)) * 0x9e3779b1 }
	return slices.SortedFunc(slices.Values(nodes), func(a, b Node) int {
		return cmp.Or(
			cmp.Compare(a.Strain/MaxStrain, b.Strain/MaxStrain),
			cmp.Compare(a.Distance, b.Distance),
			cmp.Compare(a.Strain, b.Strain),
			cmp.Compare(lot(a), lot(b)),
		)
	})
}
