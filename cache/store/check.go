package store

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"lintel/cache/hostmap"
)

// EntryError says which entry a Reader could not open.
type EntryError struct {
	Location Location
	Err      error
}

func (e *EntryError) Error() string { return fmt.Sprintf("cache entry %#x: %v", uint64(e.Location), e.Err) }
func (e *EntryError) Unwrap() error { return e.Err }

// Check notices, in a few system calls, that the hostmap or the end of the log has been deleted or
// cut short, and recovers from that as a write would.
func (s *Store) Check() error { return s.do(s.checkFiles) }

// Examine adds to Damaged the tenants whose live entries these are, if they are damaged.
// It goes through the index, but reads no other entry.
func (s *Store) Examine(suspects []Location) error {
	var (
		index *hostmap.Writer
		next  uint64
	)
	step := func() error {
		if index != s.index { // a new file has its keys in other slots
			index, next = s.index, 0
			suspects = slices.DeleteFunc(suspects, func(at Location) bool {
				_, sound, _ := s.files.read(at)
				return sound || s.damaged[at] != ""
			})
		}
		return index.Scan(next, next+stepSize, func(b hostmap.Binding) error {
			at := Location(b.Value.Location)
			if b.Kind != hostmap.Tenant || !slices.Contains(suspects, at) {
				return nil
			}
			suspects = slices.DeleteFunc(suspects, func(other Location) bool { return other == at })
			_, _, err := s.live(string(b.Key))
			return err
		})
	}
	for ; len(suspects) > 0 && (index == nil || next < index.Slots()); next += stepSize {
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
