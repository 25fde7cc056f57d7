package witness

import (
	"math/rand/v2"
	"net/netip"
	"sync/atomic"

	"lintel/cache/store"
)

// A longer method or path is known by its beginning.
const (
	MaxMethod = 16
	MaxPath   = 200
)

// Request is one that a process was running code for.
type Request struct {
	Location store.Location
	Client   netip.Addr
	// Method and Path are the client's own bytes.
	Method, Path string
}

// note is a request in the file. It counts only while it is sealed.
type note struct {
	// seal is 0, or from the top: bits that tell this note from the next, and a byte for each length.
	seal   atomic.Uint64
	client [16]byte
	method [MaxMethod]byte
	path   [MaxPath]byte
}

// Serving says which request the stretch is for. It may be called once.
func (m Mark) Serving(client netip.Addr, method, path []byte) {
	if m.slot == nil {
		return
	}
	n := &m.slot.request
	n.client = client.As16()
	lengths := copy(n.method[:], method)<<8 | copy(n.path[:], path)
	n.seal.Store((rand.Uint64()|1)<<16 | uint64(lengths))
}

func (n *note) erase() {
	if n.seal.Load() != 0 {
		n.seal.Store(0)
	}
}

// testify is not ok if the stretch has no request, or changed while it was read.
func (s *stretch) testify() (_ Request, ok bool) {
	n := &s.request
	seal := n.seal.Load()
	if seal == 0 {
		return Request{}, false
	}
	r := Request{
		Client: netip.AddrFrom16(n.client).Unmap(),
		Method: string(n.method[:min(uint8(seal>>8), MaxMethod)]),
		Path:   string(n.path[:min(uint8(seal), MaxPath)]),
	}
	r.Location = store.Location(s.location.Load())
	return r, n.seal.Load() == seal
}
