package raftfsm

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

const (
	upkeepInterval = time.Second
	// The log is also cut each time it has grown by trailingBytes, to the entries that
	// did that, and leastTrailing at least.
	trailingBytes = 16 << 20
	leastTrailing = 64
	// The state file's pages are given back every releaseTicks rounds of upkeep.
	releaseTicks = 3
	// shortFreeList is the most free pages that every write lists. A file without the list
	// is read whole when it is opened, but a long list would slow every write.
	shortFreeList = 2048
)

// meteredLog counts what is appended to a log.
type meteredLog struct {
	raft.LogStore
	entries, bytes atomic.Uint64
}

func (l *meteredLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *meteredLog) StoreLogs(entries []*raft.Log) error {
	for _, entry := range entries {
		l.entries.Add(1)
		l.bytes.Add(uint64(len(entry.Data)))
	}
	return l.LogStore.StoreLogs(entries)
}

// keepUp bounds the log and the memory that the state holds, keeps the state quick to open, and both files room to grow.
func (r *Replica) keepUp(log *meteredLog, reserves []reserve) {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	var seen uint64
	for tick := 1; ; tick++ {
		for i := range reserves {
			reserves[i].renew()
		}
		select {
		case <-ticker.C:
		case <-r.stop:
			return
		}
		if log.bytes.Load() > trailingBytes {
			log.bytes.Store(0)
			r.cutLog(min(max(log.entries.Swap(0), leastTrailing), trailingEntries))
		}
		if applied, _ := r.state.Applied(); applied == seen {
			r.state.listFreePages()
		} else {
			seen = applied
		}
		if tick%releaseTicks == 0 {
			r.state.releasePages()
		}
	}
}

// cutLog may fail, and costs only space until the next time if it does.
func (r *Replica) cutLog(keep uint64) {
	usual := r.raft.ReloadableConfig()
	short := usual
	short.TrailingLogs = keep
	_ = r.raft.ReloadConfig(short)
	_ = r.raft.Snapshot().Error()
	_ = r.raft.ReloadConfig(usual)
}

// update is a write transaction. The caller holds the file.
func (s *State) update(listFree bool, write func(*txn)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	stats := s.db.Stats()
	s.db.NoFreelistSync = !listFree && stats.FreePageN+stats.PendingPageN > shortFreeList
	s.unlisted.Store(s.db.NoFreelistSync)
	return guarded(s.path, func() error {
		return s.db.Update(func(bolt *bbolt.Tx) error {
			t := &txn{bolt: bolt}
			write(t)
			return t.err
		})
	})
}

func (s *State) listFreePages() {
	s.file.RLock()
	defer s.file.RUnlock()
	if s.unlisted.Load() {
		_ = s.update(true, func(*txn) {}) // without the list, opening is only slower
	}
}

// releasePages takes the file's pages out of this process. They stay in the system's cache.
func (s *State) releasePages() {
	// The mapping cannot move during a transaction.
	_ = s.Read(func(v View) { release(v.txn.bolt.DB().Info().Data, v.txn.bolt.Size()) })
}
