package http1

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"lintel/proxy/exchange"
)

// forever is the read limit of a tunnel's ends. Its one timer watches both directions instead.
const forever = 100 * 365 * 24 * time.Hour

// Join implements exchange.Client.
func (c *ServerConn) Join(origin exchange.Tunnel) {
	c.readLimit = forever
	t := tunnel{ends: [2]exchange.Tunnel{c, origin}, began: time.Now(), halfOpen: c.limits.Silence}
	t.limit.Store(int64(c.limits.Tunnel))
	t.timer = time.AfterFunc(forever, t.expire)
	t.timer.Reset(c.limits.Tunnel)

	done := make(chan struct{})
	go func() {
		defer close(done)
		t.carry(c, origin)
	}()
	t.carry(origin, c)
	<-done
	t.limit.Store(0)
	t.timer.Stop()
	t.abort()
}

type tunnel struct {
	ends     [2]exchange.Tunnel
	began    time.Time
	halfOpen time.Duration // the limit once one end has finished sending
	timer    *time.Timer
	limit    atomic.Int64 // the longest silence, as a time.Duration
	moved    atomic.Int64 // when bytes last moved, as a time.Duration since began
}

func (t *tunnel) carry(to, from exchange.Tunnel) {
	for {
		piece, err := from.Next()
		t.moved.Store(int64(time.Since(t.began)))
		if errors.Is(err, io.EOF) && to.CloseWrite() == nil {
			t.limit.Store(int64(t.halfOpen))
			t.timer.Reset(t.halfOpen)
			return
		}
		if err != nil || to.Write(piece) != nil {
			t.abort()
			return
		}
	}
}

func (t *tunnel) expire() {
	if left := time.Duration(t.moved.Load()+t.limit.Load()) - time.Since(t.began); left > 0 {
		t.timer.Reset(left)
		return
	}
	t.abort()
}

func (t *tunnel) abort() {
	t.ends[0].Abort()
	t.ends[1].Abort()
}
