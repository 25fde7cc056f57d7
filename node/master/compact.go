package master

import (
	"errors"
	"time"

	"lintel/cache/store"
	"lintel/node/nap"
	"lintel/node/rundir"
)

const (
	tidyInterval = 500 * time.Millisecond
	// tidyRetry is the pause after a failure, such as a full disk.
	tidyRetry = 15 * time.Second
)

// openCache sets aside a cache that a newer build wrote, and begins an empty one for the node to fill.
func (m *master) openCache() (*store.Store, error) {
	dir := rundir.CacheOf(m.config.DataDir)
	opened, cause := store.Open(dir)
	if !errors.Is(cause, store.ErrNewerFormat) {
		return opened, cause
	}
	aside, err := store.SetAside(dir)
	if err != nil {
		return nil, errors.Join(cause, err)
	}
	m.log.Warn("set the cache aside and began an empty one", "reason", cause, "moved_to", aside)
	return store.Open(dir)
}

// keepCompacted gives the cache its upkeep until the master retires.
func (m *master) keepCompacted() {
	for pause := tidyInterval; nap.For(m.duty, pause); {
		pause = tidyInterval
		if err := m.store.Tidy(m.duty, m.neededAfterApply); err != nil && m.duty.Err() == nil {
			m.log.Warn("cannot compact the cache", "error", err)
			pause = tidyRetry
		}
	}
}

// neededAfterApply first waits out an Apply that may hold Locations from before the compaction began.
// The store itself keeps those that a later one is given.
func (m *master) neededAfterApply(yield func(store.Location) bool) {
	select {
	case m.applying <- struct{}{}:
		<-m.applying
		m.needed()(yield)
	case <-m.duty.Done(): // the compaction ends before it drops anything
	}
}
