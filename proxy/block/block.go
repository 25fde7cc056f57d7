// Package block says which addresses a node refuses.
//
// The master's Keeper merges the live blocks of the cache into one file, with a set of networks for
// everyone and one for each tenant, and then changes a word that the node's processes have mapped. A
// Reader, in the ingress or a worker, loads the file when it sees the word change. So a node with no
// blocks pays one atomic load, and a lookup does not depend on how many blocks there are.
//
// A Keeper, a Reader and a Table are safe for concurrent use, and no process waits for another. A Reader
// that cannot load the file keeps the table that it had, and has the Keeper write the file again.
package block

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"sync/atomic"

	"lintel/cache/cidrset"
	"lintel/cache/fb"
	"lintel/cache/store/disk"
)

// Paths are where a node keeps what blocks need.
type Paths struct {
	// Cache has the blocks' entries, and their lists. Dir, beside it, has what is made of them.
	Cache, Dir string
	// Run has the words that the processes share.
	Run string
}

func (p Paths) table() string  { return filepath.Join(p.Dir, "table") }
func (p Paths) roster() string { return filepath.Join(p.Dir, "roster") }

// words are mapped by all of a node's processes.
type words struct {
	version atomic.Uint64 // of the table, and 0 while no block is in force
	missed  atomic.Uint64 // not 0 once a Reader has failed to load it
	inForce atomic.Uint64
	_       [13]uint64 // so that counting does not take the version's cache line from its readers
	acts    [actCount]atomic.Uint64
}

func (p Paths) words() (*words, error) { return disk.MapWords[words](filepath.Join(p.Run, "blocks")) }

// Act is something that is done to a blocked client.
type Act int

// The acts.
const (
	Closed  Act = iota // a new connection, by the ingress
	Refused            // a request, with 403
	Cut                // an open connection, or a request under way
	actCount
)

// Counts are a node's.
type Counts struct {
	InForce uint64
	Acts    [actCount]uint64
}

// spec is what one block's entry says.
type spec struct {
	networks []netip.Prefix
	lists    []string
	tenant   string
	expires  int64 // in Unix milliseconds; 0 is never
}

// Check reads a translated block as a Keeper will.
func Check(flat []byte) error {
	_, err := specOf(flat)
	return err
}

func specOf(flat []byte) (s spec, err error) {
	defer func() {
		if cause := recover(); cause != nil { // FlatBuffers has no other way to report a bad offset
			err = fmt.Errorf("the translated block is malformed: %v", cause)
		}
	}()
	b := fb.GetRootAsTenant(flat, 0).Block(nil)
	if b == nil {
		return s, errors.New("the entry is not a block's")
	}
	s.tenant, s.expires = string(b.Tenant()), b.Expires()
	for i := range b.CidrsLength() {
		network, err := cidrset.ParsePrefix(string(b.Cidrs(i)))
		if err != nil {
			return s, fmt.Errorf("%q %w", b.Cidrs(i), err)
		}
		s.networks = append(s.networks, network)
	}
	for i := range b.ListsLength() {
		s.lists = append(s.lists, string(b.Lists(i)))
	}
	return s, nil
}
