package store

import "lintel/cache/hostmap"

// lineage is the last two entries that a tenant had before its live one, newest first; 0 is none.
// It fills the two words of a hostmap.Value.
type lineage [2]Location

func lineageOf(v hostmap.Value) lineage { return lineage{Location(v.Location), Location(v.Tenant)} }

func (l lineage) value() hostmap.Value {
	return hostmap.Value{Location: uint64(l[0]), Tenant: uint64(l[1])}
}

// after gives the lineage once live has taken the place of replaced, which is 0 if not worth keeping.
func (l lineage) after(replaced, live Location) (next lineage) {
	n := 0
	for _, at := range []Location{replaced, l[0], l[1]} {
		if at != 0 && at != live && n < len(next) {
			next[n] = at
			n++
		}
	}
	return next
}

func (s *Store) lineage(name []byte) (lineage, error) {
	value, err := s.index.Get(hostmap.Earlier, name)
	return lineageOf(value), err
}
