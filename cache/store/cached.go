package store

import "lintel/cache/hostmap"

// Sought is a revision that may be in the cache.
type Sought struct {
	Name     string
	Revision uint64
	Digest   string
}

// Cached finds a sound entry for each revision: one that is live, one of Previous, or one that was
// staged lately. It may find older ones too. A miss is 0.
func (s *Store) Cached(all ...Sought) []Location {
	found := make([]Location, len(all))
	_ = s.do(func() (err error) { // what cannot be read is a miss
		for i := 0; i < len(all) && err == nil; i++ {
			found[i], err = s.cached(all[i])
		}
		return err
	})
	return found
}

func (s *Store) cached(want Sought) (Location, error) {
	matches := func(entry summary, at Location) bool {
		return entry.name == want.Name && entry.revision == want.Revision && entry.digest == want.Digest && at >= s.floor
	}
	current, live, err := s.live(want.Name)
	if err != nil {
		return 0, err
	}
	if matches(current, live) {
		return live, nil
	}
	staged, err := s.index.Get(hostmap.Revision, revisionKey(want.Name, want.Revision, want.Digest))
	if err != nil {
		return 0, err
	}
	earlier, err := s.lineage([]byte(want.Name))
	if err != nil {
		return 0, err
	}
	if want.Revision > current.revision && max(earlier[0], earlier[1]) < live {
		earlier = lineage{} // a tenant that has only gone forward has no later revision there
	}
	for _, at := range [...]Location{Location(staged.Location), earlier[0], earlier[1]} {
		if at == 0 {
			continue
		}
		if entry, _, _ := s.files.read(at); matches(entry, at) {
			s.touch(at)
			return at, nil
		}
	}
	return 0, nil
}
