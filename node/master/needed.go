package master

import (
	"iter"
	"slices"
	"time"

	"lintel/cache/store"
)

// needed yields, some more than once, the entries that may be wanted though they are not live: those
// under suspicion, those that share a division, and those that a veto would go back to. It leaves out
// what an Apply has in hand, and holds no lock while it yields.
func (m *master) needed() iter.Seq[store.Location] {
	d := &m.defence
	var locations []store.Location
	m.gates.dividing.Lock()
	for _, share := range m.gates.divided {
		for _, division := range share {
			locations = append(locations, division.Live, division.Predecessor)
		}
	}
	m.gates.dividing.Unlock()

	d.mu.Lock()
	defer d.mu.Unlock()
	suspects := slices.Concat(d.retrial.Parts...)
	for _, c := range d.inquest.Cases() {
		suspects = append(suspects, c.Suspect)
	}
	for _, s := range suspects {
		locations = append(locations, s.Location)
	}
	fallbacks := d.journal.Fallbacks(time.Now())
	return func(yield func(store.Location) bool) {
		for _, l := range locations {
			if l != 0 && !yield(l) {
				return
			}
		}
		fallbacks(yield)
	}
}
