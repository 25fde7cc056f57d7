package master

import "time"

// After a scrub the master rests for scrubRest times as long as it took, and for minScrubPause at
// least, however many requests meet damage meanwhile.
const (
	scrubRest     = 10
	minScrubPause = 2 * time.Second
)

// keepScrubbed checks the cache at the start, and whenever a worker has met damage, until the master
// retires. Damage costs the cache its mark, which has the node offer every tenant again.
func (m *master) keepScrubbed() {
	for {
		began := time.Now()
		if err := m.store.Scrub(m.duty); err != nil && m.duty.Err() == nil {
			m.log.Warn("cannot check the cache", "error", err)
		}
		if !sleep(m.duty, max(minScrubPause, scrubRest*time.Since(began))) {
			return
		}
		select {
		case <-m.damaged:
		case <-m.duty.Done():
			return
		}
	}
}

func (m *master) requestScrub() {
	select {
	case m.damaged <- struct{}{}:
	default:
	}
}
