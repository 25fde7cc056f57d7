package store

import (
	"fmt"
	"os"
	"slices"

	"lintel/cache/store/disk"
)

// maxDamagedListed bounds what Damaged returns.
const maxDamagedListed = 1000

// Damaged names, in order, up to 1,000 of the tenants whose live entry is known to be damaged.
func (s *Store) Damaged() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.damaged {
		if names = append(names, name); len(names) == maxDamagedListed {
			break
		}
	}
	slices.Sort(names)
	return names
}

// Renew builds the hostmap again from the log, and forgets the mark. From now on Cached misses
// whatever was staged before, so every tenant is translated anew. All serves on meanwhile.
func (s *Store) Renew() error {
	err := s.do(func() error {
		next := s.state()
		next.mark, next.floor = nil, s.log.end
		if _, err := s.write([]record{encodeCommit(next, nil)}, nil, ordinary); err != nil {
			return err
		}
		s.mark, s.floor, s.unreported, s.stale = nil, next.floor, true, true
		return s.rebuild(true)
	})
	if err != nil {
		return fmt.Errorf("renew the cache: %w", err)
	}
	return nil
}

// SetAside moves the whole cache in dir out of the way, in place of any that was moved before, and
// says where to. It is for a cache that gave ErrNewerFormat.
func SetAside(dir string) (string, error) {
	aside := dir + ".newer"
	if err := os.RemoveAll(aside); err != nil {
		return "", err
	}
	return aside, disk.Install(dir, aside)
}

func (s *Store) noteDamaged(name string, live Location) error {
	s.damaged[live] = name
	return s.setMark(nil)
}
