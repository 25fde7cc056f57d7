package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"lintel/cache/hostmap"
)

// errLogDamaged means that the log lacks something that it once held.
var errLogDamaged = fmt.Errorf("the log is %w", ErrDamaged)

// load brings the index up to the end of the log, or failing that builds it again.
func (s *Store) load() (err error) {
	if s.index, err = hostmap.OpenWriter(s.dir, s.sync); err == nil {
		err = s.replay()
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		err = s.rebuild(errors.Is(err, errLogDamaged))
		if isFull(err) && s.index != nil { // readers make do with the old one until there is space
			s.stale, s.mark = true, nil
			return nil
		}
	}
	return err
}

// replay applies the records that follow the index's checkpoint.
func (s *Store) replay() error {
	now, _, err := decodeState(s.index.Note())
	if err != nil {
		return err
	}
	s.log.end, s.log.newest = now.end, now.end.segment()
	tail, err := findStretch(s.dir, now.end)
	if err != nil {
		return err
	}
	if tail.broken {
		return errLogDamaged
	}
	var bindings []hostmap.Binding
	markedAt := now.end
	torn, err := tail.walk(func(r record, at Location, afterGap bool) (err error) {
		switch {
		case afterGap && (r.kind == commitRecord || at.segment() != tail.last()):
			return errLogDamaged
		case afterGap: // the rest of a Stage that never returned
			return nil
		}
		bindings, err = now.advance(r, at, bindings)
		if r.kind == commitRecord {
			markedAt = now.end
		}
		s.tail += r.size()
		return err
	})
	if err != nil {
		return err
	}
	if memo, _, err := decodeState(s.index.Memo()); err == nil && memo.end >= markedAt && memo.end <= now.end {
		now.mark = memo.mark
	}
	s.restore(now)
	if len(bindings) > 0 {
		if err := tail.sync(s.sync); err != nil {
			return err
		}
	}
	if err = s.index.Apply(bindings); s.index.Ahead() {
		return errLogDamaged
	}
	if err != nil || torn || now.sealed || now.end.segment() != tail.last() {
		return err
	}
	return s.log.resume()
}

func (s *Store) restore(now state) {
	s.log.end, s.tenants, s.mark, s.floor, s.waste = now.end, now.tenants, now.mark, now.floor, now.waste
}

// rebuild makes a new index from the whole log, passing over what is damaged. Readers stay with
// the old one until it is ready. lost says that the log is already known to lack something.
func (s *Store) rebuild(lost bool) error {
	s.pass = nil // what it has found out may hold no longer
	s.log.seal() // a log that was cut short may have given out the Locations that come next
	if err := s.reclaimDirectory(); err != nil {
		return err
	}
	whole, err := findStretch(s.dir, 0)
	if err != nil {
		return err
	}
	var need hostmap.Room
	now, gap, err := whole.replay(func(bindings []hostmap.Binding) error {
		for _, b := range bindings {
			need.Add(b)
		}
		return nil
	})
	if err == nil {
		err = whole.sync(s.sync)
	}
	if err != nil {
		return err
	}
	if whole.last() != 0 && now.end < s.log.end && s.log.end == locate(whole.last(), segmentHeaderSize) {
		now.end = s.log.end // the first write to a new segment failed
	}
	lost = lost || gap || whole.broken || now.end < s.log.end
	if lost || len(s.damaged) > 0 {
		now.mark = nil
	}
	var live map[Location]struct{}
	index, err := hostmap.Build(s.dir, need, s.sync, func(index *hostmap.Writer) (note []byte, err error) {
		if _, _, err = whole.replay(index.Apply); err != nil {
			return nil, err
		}
		live, now.tenants, err = removeOrphans(index)
		now.sealed = true
		return now.encode(), err
	})
	if err != nil {
		return err
	}
	s.adopt(index)
	s.restore(now)
	s.unreported = s.unreported || lost
	maps.DeleteFunc(s.damaged, func(at Location, _ string) bool { _, ok := live[at]; return !ok })
	return nil
}

// replay hands apply the bindings of each sound record, and returns the state after the last.
func (s stretch) replay(apply func([]hostmap.Binding) error) (now state, gap bool, err error) {
	var bindings []hostmap.Binding
	gap, err = s.walk(func(r record, at Location, _ bool) (err error) {
		if bindings, err = now.advance(r, at, bindings[:0]); err != nil {
			return err
		}
		return apply(bindings)
	})
	return now, gap, err
}

// removeOrphans removes hosts that lead to a revision that is not live, as they do when the commit
// that removed them is lost. It returns the live entries, and how many of them are tenants'.
func removeOrphans(index *hostmap.Writer) (live map[Location]struct{}, tenants int, err error) {
	live = map[Location]struct{}{}
	err = index.Scan(0, index.Slots(), func(b hostmap.Binding) error {
		if b.Kind == hostmap.Tenant {
			live[Location(b.Value.Location)] = struct{}{}
			tenants += headcount(b.Key)
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	var orphans []hostmap.Binding
	err = index.Scan(0, index.Slots(), func(b hostmap.Binding) error {
		if _, ok := live[Location(b.Value.Location)]; isHost(b) && !ok {
			orphans = append(orphans, hostmap.Binding{Kind: b.Kind, Key: bytes.Clone(b.Key)})
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	return live, tenants, index.Apply(orphans)
}
