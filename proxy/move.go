package proxy

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A worker asks one connection to move in each movePause, and up to moveBurst at once, so that the
	// handshakes that follow do not come all together.
	movePause = 2 * time.Millisecond
	moveBurst = 32
	// standInTerm is how long a connection stays with a worker that the ingress chose from outside its
	// shard. The shard's own may not be back any sooner.
	standInTerm = 10 * time.Second
)

// stay follows whether a client's connection is still on the right worker. The streams of an HTTP/2
// connection share it.
type stay struct {
	conn connection

	mu         sync.Mutex
	mixed      bool      // it has carried a tenant that it was not handed over for, so no worker is right
	generation uint64    // of the shards, when the next two were found
	width      int       // 0 until the first request
	member     bool      // this worker is in the shard
	displaced  bool      // it has ceased to be
	due        time.Time // from when it should move; zero if it need not
}

// review asks a connection to move if that is due, and reports whether its tenant has left this worker.
// It acts only on a request, so an HTTP/1.1 client learns of the end from a reply.
func (s *Server) review(p *passage, key uint64) (displaced bool) {
	st := p.from.stay
	if st == nil || p.from.relayed {
		return false
	}
	if s.drain.isUp(s.config.DrainFile, p.outcome.Began) && len(p.Request.Upgrade) == 0 {
		st.conn.Drain()
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if key != p.from.handedFor {
		st.mixed = true
		return false
	}
	if generation := s.config.Shards.Generation(); st.width == 0 || generation != st.generation {
		st.generation = generation
		s.reconsider(st, key, p.outcome.Began)
	}
	due := !st.due.IsZero() && !p.outcome.Began.Before(st.due)
	if due && !st.mixed && len(p.Request.Upgrade) == 0 && s.moves.allow(p.outcome.Began) {
		st.due = time.Time{}
		st.conn.Drain()
	}
	return st.displaced
}

func (s *Server) reconsider(st *stay, key uint64, now time.Time) {
	shards, worker := s.config.Shards, s.config.Worker
	width, member := shards.Width(key), shards.Has(key, worker)
	first := st.width == 0
	switch {
	case !member && (st.member || shards.Bars(key, worker)):
		st.displaced, st.due = true, now
	case !member && first:
		st.due = now.Add(standInTerm)
	case member && !st.member:
		st.displaced, st.due = false, time.Time{}
	case member && rand.N(width) >= st.width && !shards.Quarantines(key): // the share that belongs on the added workers
		st.due = now
	}
	st.width, st.member = width, member
}

// pacer spaces a worker's moves. It is safe for concurrent use.
type pacer struct {
	next atomic.Pointer[time.Time] // when the moves so far will have been paid for
}

func (p *pacer) allow(now time.Time) bool {
	last, from := p.next.Load(), now
	if last != nil && last.After(now) {
		from = *last
	}
	return from.Sub(now) < moveBurst*movePause && p.next.CompareAndSwap(last, new(from.Add(movePause)))
}
