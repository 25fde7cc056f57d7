package master

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/store/disk"
	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/node/shield"
	"lintel/proxy/witness"
)

// inherit weighs the end of the last master, and then takes over its files. It needs the lock.
func (m *master) inherit() {
	d, seat := &m.defence, rundir.Seat{Role: rundir.Master}
	var left shield.Retrial
	if note, err := os.ReadFile(m.dir.Retrial()); err == nil && json.Unmarshal(note, &left) != nil {
		left = shield.Retrial{}
	}
	d.retrial = left.Interrupted()
	if words, failed := m.dir.LastWords(seat); failed {
		evidence := evidenceOf(m.dir, seat)
		next, guilty, found := left.Failed(evidence, d.journal.Held(evidence, time.Now()))
		if d.retrial = next; found && d.sound(guilty) {
			m.veto(guilty, fmt.Sprintf("the master failed of applying it (%s)", words))
		}
	}
	m.note()
	var err error
	d.witness, err = witness.Create(m.dir.Witness(seat))
	if err := errors.Join(err, m.dir.RecordCrash(seat)); err != nil {
		m.log.Warn("a failure of this master may go unexplained", "error", err)
	}
}

// note leaves the retrial for the next master. It is not synced, as it need only outlive the process.
// It needs the lock.
func (m *master) note() {
	r, path := m.defence.retrial, m.dir.Retrial()
	var err error
	if len(r.Applying) == 0 && len(r.Parts) == 0 {
		err = os.Remove(path)
	} else {
		encoded, _ := json.Marshal(r) // it has no field that can fail
		err = disk.Replace(path, encoded)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.log.Warn("cannot leave a note for the next master", "error", err)
	}
}

// touch is where the master applies one revision, and so comes under suspicion if it fails.
func (m *master) touch(l store.Location) {
	d := &m.defence
	mark := d.witness.Enter(l)
	if m.config.AllowFaults {
		var armed *fault.Fault
		_ = d.read(l, func(t *fb.Tenant) { armed = fault.Injector{Allowed: true}.Arm(t) }) // the commit reports damage
		armed.At(fault.Apply)
	}
	mark.Leave()
	d.witness.Loaded(l)
}

// commit makes swaps live, in the journal and in the cache. It needs the lock.
func (m *master) commit(swaps []shield.Swap, mark []byte) (changed bool, err error) {
	var commits []store.Swap
	tenants, replaced := make([]string, len(swaps)), make([]shield.Swap, len(swaps))
	for i, s := range swaps {
		was := s
		if s.Location == 0 || !m.isLiveAt(s.Tenant, s.Location) {
			was = shield.Swap{}
			was.Revision, was.Location, _ = m.store.Live(s.Tenant)
		}
		tenants[i], replaced[i] = s.Tenant, shield.Swap{Revision: was.Revision, Location: was.Location}
		// A removal always goes to the store: a damaged entry is not live, but is still there.
		if s.Location == 0 || s.Location != was.Location {
			commits = append(commits, store.Swap{Name: s.Tenant, Location: s.Location})
		}
	}
	for _, c := range commits {
		if c.Location != 0 {
			m.touch(c.Location)
		}
	}
	before := make([]shield.Page, len(swaps))
	m.recorded(m.defence.journal.Update(time.Now(), tenants, func(i int, page shield.Page) shield.Page {
		before[i] = page
		return page.Applied(swaps[i], replaced[i])
	}))
	if len(commits) > 0 || mark != nil {
		if err := m.commitToCache(commits, mark); err != nil {
			m.record(before...)
			return false, fmt.Errorf("write to the cache: %w", err)
		}
		m.widening.widths.Touch() // a shard_size may have changed
	}
	m.review()
	return len(commits) > 0, nil
}

// commitNoted is commit, with a note of it for the next master. It needs the lock.
func (m *master) commitNoted(swaps []shield.Swap, mark []byte) (changed bool, err error) {
	r := &m.defence.retrial
	untouched := func(s shield.Swap) bool { return s.Location == 0 || m.isLiveAt(s.Tenant, s.Location) }
	if r.Applying = slices.DeleteFunc(slices.Clone(swaps), untouched); len(r.Applying) == 0 {
		return m.commit(swaps, mark)
	}
	m.note()
	changed, err = m.commit(swaps, mark) // nothing is deferred, or a panic would wipe the note
	r.Applying, r.Disturbed = nil, r.Disturbed || changed
	m.note()
	return changed, err
}

// resume goes on with a retrial. It waits for a node's first call, since only a node can replace a
// master. It returns once it has dealt with what the last master had in hand.
func (m *master) resume() {
	m.defence.resuming.Do(func() {
		window, begun := m.retryPart(false)
		for begun && window == 0 {
			window, begun = m.retryPart(true)
		}
		go func() {
			for begun && nap.For(m.duty, window) {
				window, begun = m.retryPart(true)
			}
		}()
	})
}

// retryPart applies a part again, after dropping one that has been cleared. It returns how long to
// wait for the failure.
func (m *master) retryPart(cleared bool) (window time.Duration, begun bool) {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &d.retrial
	if cleared {
		r.Parts = r.Parts[1:]
	}
	r.Begun, r.Disturbed = len(r.Parts) > 0, false
	if m.note(); !r.Begun {
		return 0, false
	}
	var unapplied []shield.Swap
	for _, s := range r.Parts[0] {
		page := d.journal.Page(s.Tenant)
		_, vetoed := page.Vetoed(s.Revision)
		switch _, live, _ := m.store.Live(s.Tenant); {
		case vetoed:
		case live == s.Location:
			m.touch(s.Location)
			window = max(window, s.Window)
		case s.Window == 0 && !page.Live.At.After(s.At) && d.sound(s.Swap):
			unapplied = append(unapplied, s.Swap)
		}
	}
	if _, err := m.commit(unapplied, nil); err != nil {
		m.log.Warn("cannot apply suspects again", "error", err)
	}
	return window, true
}
