package store

import (
	"context"
	"fmt"

	"lintel/cache/hostmap"
)

// Scrub checks what Open does not: all of the index, which it builds again if that is damaged, and
// every live entry. If one is damaged, Mark returns nil afterwards. Run it in the background when a
// reader has met ErrDamaged.
func (s *Store) Scrub(ctx context.Context) error { return s.scrub(newPacer(ctx, 0)) }

// Patrol is a Scrub that takes a third of a core at most, for when nothing is known to be wrong.
func (s *Store) Patrol(ctx context.Context) error { return s.scrub(newPacer(ctx, restRatio)) }

func (s *Store) scrub(pace *pacer) error {
	defer s.rest()
	var index *hostmap.Writer
	var next uint64
	for index == nil || next < index.Slots() {
		if err := pace.pause(); err != nil {
			return err
		}
		err := s.do(func() error {
			if index != s.index { // a new file has its keys in other slots
				index, next = s.index, 0
			}
			return s.scrubSlots(next, next+stepSize)
		})
		if err != nil {
			return fmt.Errorf("scrub: %w", err)
		}
		next += stepSize
	}
	return nil
}

func (s *Store) scrubSlots(from, to uint64) error {
	if err := s.checkFiles(); err != nil {
		return err
	}
	return s.index.Scan(from, to, func(b hostmap.Binding) error {
		if b.Kind != hostmap.Tenant {
			return nil
		}
		at := Location(b.Value.Location)
		if _, sound, err := s.files.read(at); sound || err != nil {
			return err
		}
		return s.noteDamaged(string(b.Key), at)
	})
}
