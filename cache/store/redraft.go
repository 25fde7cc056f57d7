package store

import (
	"path/filepath"

	"lintel/cache/hostmap"
)

// Past crowdedLoad the index is written anew in the background. A batch does not wait for that beyond
// batchLoad, nor a small change beyond fullLoad, so an import leaves room for the changes that follow it.
// The rest is for urgent writes on a full disk.
const (
	crowdedLoad = 0.8
	batchLoad   = 0.88
	fullLoad    = 0.93
	minBatch    = 100 // bindings
)

func (s *Store) mustGrowFor(bindings []hostmap.Binding) bool {
	load := s.index.Load(bindings)
	return load > fullLoad || load > batchLoad && len(bindings) >= minBatch
}

// scanKept visits those bindings in a range of slots that a new index needs. Cached finds an entry
// that is in service by its tenant's name, so only one in its grace needs a key of its own.
func (s *Store) scanKept(from, to uint64, visit func(hostmap.Binding) error) error {
	return s.index.Scan(from, to, func(b hostmap.Binding) error {
		if b.Kind == hostmap.Revision {
			if standing, err := s.standingOf(b.Key[nameInRevisionKey:], Location(b.Value.Location)); err != nil || standing != inGrace {
				return err
			}
		}
		return visit(b)
	})
}

func copyTo(index *hostmap.Writer) func(hostmap.Binding) error {
	return func(b hostmap.Binding) error { return index.Apply([]hostmap.Binding{b}) }
}

// grow writes the index anew at once, with room for more.
func (s *Store) grow(more []hostmap.Binding) error {
	var need hostmap.Room
	for _, b := range more {
		need.Add(b)
	}
	if err := s.scanKept(0, s.index.Slots(), func(b hostmap.Binding) error { need.Add(b); return nil }); err != nil {
		return err
	}
	grown, err := hostmap.Build(s.dir, need, s.sync, func(next *hostmap.Writer) ([]byte, error) {
		return s.state().encode(), s.scanKept(0, s.index.Slots(), copyTo(next))
	})
	if err == nil {
		s.adopt(grown)
	}
	return err
}

// redraft writes the index anew in steps, while changes go to both the old one and the new.
func (s *Store) redraft(pace *pacer) error {
	var old *hostmap.Writer
	if err := s.do(func() error { old = s.index; return nil }); err != nil {
		return err
	}
	var draft hostmap.Draft
	step := func(operation func() error) error {
		if err := pace.pause(); err != nil {
			return err
		}
		return s.do(func() error {
			if s.index != old || s.draft != draft.Writer {
				return errOvertaken
			}
			return operation()
		})
	}
	scan := func(visit func(hostmap.Binding) error) (err error) {
		for from := uint64(0); from < old.Slots() && err == nil; from += stepSize {
			err = step(func() error { return s.scanKept(from, from+stepSize, visit) })
		}
		return err
	}

	var need hostmap.Room
	err := scan(func(b hostmap.Binding) error { need.Add(b); return nil })
	if err != nil {
		return err
	}
	if draft, err = hostmap.NewDraft(filepath.Join(s.dir, "draft"+temporarySuffix), need, s.sync); err != nil {
		return err
	}
	defer draft.Discard()
	s.setDraft(draft.Writer)
	defer s.setDraft(nil)
	err = scan(func(b hostmap.Binding) error {
		if copyTo(draft.Writer)(b) != nil { // changes have filled it, which is no fault of the old index
			return errOvertaken
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := draft.Flush(); err != nil {
		return err
	}
	return step(func() error {
		index, err := draft.Install(s.state().encode())
		if err == nil {
			s.adopt(index)
		}
		return err
	})
}

func (s *Store) setDraft(draft *hostmap.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draft = draft
}
