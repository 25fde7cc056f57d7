package store

// Kept is an entry that was once live.
type Kept struct {
	Revision uint64
	Location Location
}

// Previous returns the last two entries that were live before a tenant's present one, newest first,
// if they are sound. Compaction keeps them. A deleted tenant has none.
func (s *Store) Previous(name string) (kept []Kept) {
	_ = s.do(func() error { // what cannot be read cannot be gone back to
		kept = nil
		earlier, err := s.lineage([]byte(name))
		for _, at := range earlier {
			if at == 0 {
				break
			}
			if entry, sound, _ := s.files.read(at); sound {
				kept = append(kept, Kept{Revision: entry.revision, Location: at})
				s.touch(at)
			}
		}
		return err
	})
	return kept
}
