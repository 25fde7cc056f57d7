package store

import (
	"errors"
	"fmt"
	"os"

	"lintel/cache/hostmap"
)

// EntryError says which entry a Reader could not open.
type EntryError struct {
	Location Location
	Err      error
}

func (e *EntryError) Error() string {
	return fmt.Sprintf("cache entry %#x: %v", uint64(e.Location), e.Err)
}
func (e *EntryError) Unwrap() error { return e.Err }

// Check notices, in a few system calls, that the hostmap or the end of the log has been deleted or
// cut short, and recovers from that as a write would.
func (s *Store) Check() error { return s.do(s.checkFiles) }

// Examine adds to Damaged the tenant whose live entry this is, if it is damaged. It goes through the
// index to find the name, but reads no other entry.
func (s *Store) Examine(suspect Location) error {
	var (
		index *hostmap.Writer
		next  uint64
		done  bool
	)
	step := func() error {
		if index != s.index { // a new file has its keys in other slots
			index, next = s.index, 0
			if _, sound, err := s.files.read(suspect); sound || err != nil || s.damaged[suspect] != "" {
				done = true
				return err
			}
		}
		from := next
		next += stepSize
		done = next >= index.Slots()
		return index.Scan(from, next, func(b hostmap.Binding) error {
			if b.Kind != hostmap.Tenant || Location(b.Value.Location) != suspect {
				return nil
			}
			done = true
			return s.noteDamaged(string(b.Key), suspect)
		})
	}
	for !done {
		if err := s.do(step); err != nil {
			return fmt.Errorf("examine: %w", err)
		}
	}
	return nil
}

// reclaimDirectory makes and locks the directory again, if it has been deleted or replaced.
func (s *Store) reclaimDirectory() error {
	held, heldErr := s.lock.Stat()
	found, foundErr := os.Stat(s.dir)
	if errors.Join(heldErr, foundErr) == nil && os.SameFile(held, found) {
		return nil
	}
	lock, err := lockDirectory(s.dir)
	if err != nil {
		return err
	}
	_ = s.lock.Close() // only held
	s.lock = lock
	return nil
}
