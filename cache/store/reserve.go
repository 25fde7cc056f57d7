package store

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"lintel/cache/hostmap"
)

// The reserve is a file of zeros. On a full disk it becomes the next segment and is written in place,
// so its space is never free for another process to take.
const (
	reserveName = "reserve"
	reserveSize = 1 << 20
)

// urgency says whether a write may use the reserve, and the last of the index's room.
type urgency bool

const (
	ordinary urgency = false
	urgent   urgency = true
)

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// urgencyOf makes entries urgent if they all repair damage.
func (s *Store) urgencyOf(entries []summary) urgency {
	for _, entry := range entries {
		live, _ := s.index.Get(hostmap.Tenant, []byte(entry.name)) // a damaged index shows in the write
		if _, damaged := s.damaged[Location(live.Location)]; !damaged {
			return ordinary
		}
	}
	return urgent
}

// appendWith refuses an ordinary write unless a whole reserve is left beside it.
func (l *log) appendWith(u urgency, records []record) (Location, error) {
	path := filepath.Join(l.dir, reserveName)
	info, err := os.Stat(path)
	reserved := err == nil && info.Size() == int64(l.reserveSize)
	if u == ordinary && !reserved {
		if err := l.sync.Write(path, make([]byte, l.reserveSize)); err != nil {
			return 0, err
		}
	}
	first, err := l.append(records)
	if u == ordinary || !reserved || !isFull(err) {
		return first, err
	}
	l.seal()
	if err := writeHeader(path, l.end, l.sync); err != nil {
		return 0, err
	}
	if err := l.continueIn(path); err != nil {
		return 0, err
	}
	return l.append(records)
}
