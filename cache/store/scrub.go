package store

import (
	"context"
	"fmt"

	"lintel/cache/hostmap"
)

// scrubStep is how many of the index's slots Scrub checks before it lets other calls in.
const scrubStep = 2048

// Scrub checks what Open does not: all of the index, which it builds again if that is damaged, and
// every live entry. If one is damaged, Mark returns nil afterwards. Run it in the background after
// Open, and when a reader has met ErrDamaged.
func (s *Store) Scrub(ctx context.Context) error {
	var index *hostmap.Writer
	var next uint64
	for index == nil || next < index.Slots() {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := s.do(func(files entryFiles) error {
			if index != s.index { // a new file has its keys in other slots
				index, next = s.index, 0
			}
			return s.scrub(files, next, next+scrubStep)
		})
		if err != nil {
			return fmt.Errorf("scrub: %w", err)
		}
		next += scrubStep
	}
	return nil
}

func (s *Store) scrub(files entryFiles, from, to uint64) error {
	if err := s.checkFiles(); err != nil {
		return err
	}
	return s.index.Scan(from, to, func(b hostmap.Binding) error {
		if b.Kind != hostmap.Tenant {
			return nil
		}
		at := Location(b.Value.Location)
		if _, sound, err := files.read(at); sound || err != nil {
			return err
		}
		return s.noteDamaged(string(b.Key), at)
	})
}
