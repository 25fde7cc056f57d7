package store

import (
	"runtime/debug"

	"lintel/cache/fb"
	"lintel/cache/store/disk"
)

// Placement is where a tenant is served. The zero value is everywhere.
type Placement struct {
	Regions []string
	// Elsewhere is set if its entry is a signpost, so that this node does not serve it.
	Elsewhere bool
}

// Placed reports whether the tenant with this key has a placement, and whether its entry is a signpost. It
// reads only the index, and does not allocate. During a swap it may say elsewhere a moment too long, never too short.
func (r *Reader) Placed(key uint64) (placed, elsewhere bool) {
	s := r.sizing(key)
	return s.placed, s.elsewhere
}

// Placement reads the entry of a tenant that has one.
func (r *Reader) Placement(ref Ref) (p Placement, err error) {
	if placed, _ := r.Placed(ref.Key); !placed {
		return p, nil
	}
	entry, err := r.Open(ref.Location)
	if err != nil {
		return p, err
	}
	defer entry.Release()
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	t := fb.GetRootAsTenant(entry.Bytes(), 0)
	for i := range t.PlacementLength() {
		p.Regions = append(p.Regions, string(t.Placement(i)))
	}
	p.Elsewhere = t.Signpost(nil) != nil
	return p, nil
}
