package store

import (
	"bytes"
	"fmt"

	"lintel/cache/hostmap"
)

// Stage durably stores tenants' FlatBuffers. No reader finds them until they are committed.
func (s *Store) Stage(flats [][]byte) ([]Location, error) {
	entries := make([]summary, len(flats))
	records := make([]record, len(flats))
	for i, flat := range flats {
		var err error
		if entries[i], err = summarize(flat); err != nil {
			return nil, fmt.Errorf("stage entry %d: %w", i, err)
		}
		records[i] = record{kind: entryRecord, payload: flat}
	}
	locations := make([]Location, len(flats))
	for from := 0; from < len(flats); {
		to := from + oneAppend(records[from:])
		err := s.do(func() error { return s.stage(entries[from:to], records[from:to], locations[from:to]) })
		if err != nil {
			return nil, fmt.Errorf("stage: %w", err)
		}
		from = to
	}
	return locations, nil
}

// oneAppend counts the records, one at least, that the log takes in one write.
func oneAppend(records []record) int {
	size := 0
	for i, r := range records {
		if size += r.size(); size > maxAppendSize {
			return max(i, 1)
		}
	}
	return len(records)
}

func (s *Store) stage(entries []summary, records []record, locations []Location) error {
	bindings := make([]hostmap.Binding, len(entries))
	for i, entry := range entries {
		bindings[i] = entry.binding(0)
	}
	at, err := s.write(records, bindings, s.urgencyOf(entries))
	if err != nil {
		return err
	}
	s.spare(at.segment())
	for i, r := range records {
		locations[i], bindings[i].Value.Location = at, uint64(at)
		at = at.plus(r.size())
	}
	return s.publish(bindings)
}

// Swap makes the entry at Location a tenant's live revision. Location 0 deletes the tenant.
type Swap struct {
	Name     string
	Location Location
}

// Commit durably makes swaps live, and keeps mark with them; a nil mark keeps the old one. Of two
// swaps for one tenant the last counts. A host goes to the latest swap that lists it, and is removed
// when the tenant that holds it stops listing it.
//
// A mark is not kept while a damaged live entry awaits its replacement, or before Mark has told of a loss.
func (s *Store) Commit(swaps []Swap, mark []byte) error {
	if len(mark) > MaxMarkSize {
		return fmt.Errorf("commit: the mark has %d bytes, and the limit is %d", len(mark), MaxMarkSize)
	}
	var refusal error // kept from do, which would take a damaged entry for a damaged index
	err := s.do(func() error {
		if err := s.checkFiles(); err != nil {
			return err
		}
		p := newPlan(s.index, &s.files)
		if err := p.add(swaps); err != nil || p.refusal != nil {
			refusal = p.refusal
			return err
		}
		return s.commit(p, mark)
	})
	if err == nil {
		err = refusal
	}
	if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// typicalBindingSize serves to estimate waste.
const typicalBindingSize = 64

func (s *Store) commit(p *plan, mark []byte) error {
	next := s.state()
	next.tenants += p.gained
	if len(p.displaced) > 0 {
		next.waste += p.waste + len(p.bindings)*typicalBindingSize
	}
	if mark != nil && !s.unreported && p.replacesAll(s.damaged) {
		next.mark = bytes.Clone(mark)
	}
	if !p.changes {
		return s.setMark(next.mark)
	}
	if _, err := s.write([]record{encodeCommit(next, p.bindings)}, p.bindings, urgent); err != nil {
		return err
	}
	s.tenants, s.mark, s.waste = next.tenants, next.mark, next.waste
	for _, at := range p.deleted {
		s.spare(at.segment())
	}
	s.touch(p.displaced...)
	for _, b := range p.bindings {
		if b.Kind == hostmap.Tenant {
			s.touch(Location(b.Value.Location))
		}
	}
	for at := range p.replaced {
		delete(s.damaged, at)
	}
	return s.publish(p.bindings)
}

// checkFiles notices a file that was deleted or cut short while open.
func (s *Store) checkFiles() error {
	if !s.log.intact() || !s.index.Reachable() {
		return fmt.Errorf("a file in %s is %w", s.dir, ErrDamaged)
	}
	return nil
}

// write appends records to the log, after making sure that the index has room for their bindings.
func (s *Store) write(records []record, bindings []hostmap.Binding, u urgency) (Location, error) {
	if err := s.checkFiles(); err != nil {
		return 0, err
	}
	if s.mustGrowFor(bindings) {
		if err := s.grow(bindings); err != nil && (u == ordinary || !isFull(err) || !s.index.Fits(bindings)) {
			return 0, err
		}
	}
	first, err := s.log.appendWith(u, records)
	if err != nil {
		return 0, err
	}
	s.tail += s.log.end.offset() - first.offset()
	return first, nil
}

// publish shows readers what the log now holds. The index is thus never ahead of the disk.
func (s *Store) publish(bindings []hostmap.Binding) error {
	if err := s.index.Apply(bindings); err != nil {
		return err
	}
	if s.draft != nil && s.draft.Apply(bindings) != nil {
		s.draft = nil
	}
	if s.tail >= s.maxTail {
		_ = s.checkpoint() // the change is durable without it, and a failure has the index built again
	}
	return nil
}

// adopt goes on with an index that has just been built.
func (s *Store) adopt(index *hostmap.Writer) {
	if s.index != nil {
		_ = s.index.Retire() // failing that, readers find the new file by watching for it
		_ = s.index.Close()
	}
	s.index, s.draft, s.stale, s.tail = index, nil, false, 0
}
