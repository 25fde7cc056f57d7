package http1

import (
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// maxSlack is the most by which a wait may outlast its limit.
const maxSlack = time.Second

var errInterrupted = errors.New("interrupted")

// deadline limits the waits of one direction of a connection. It lets them run a little over, so
// that a busy connection moves its timer a few times a second instead of at every call.
type deadline struct {
	conn        net.Conn
	at          time.Time
	write       bool
	interrupted atomic.Bool
}

// arm makes the next wait end once limit has passed.
func (d *deadline) arm(now time.Time, limit time.Duration) error {
	slack := min(limit/4, maxSlack)
	if left := d.at.Sub(now); left < limit || left > limit+slack {
		d.at = now.Add(limit + slack)
		d.set(d.at)
	}
	// Checked last, because set may just have undone the work of interrupt.
	if d.interrupted.Load() {
		return errInterrupted
	}
	return nil
}

// interrupt ends the current wait and all later ones, until resume. Any goroutine may call it.
func (d *deadline) interrupt() {
	d.interrupted.Store(true)
	d.set(time.Unix(1, 0))
}

// resume undoes interrupt, once the goroutine that was waiting has finished.
func (d *deadline) resume() {
	if d.interrupted.Swap(false) {
		d.at = time.Time{}
	}
}

// set ignores errors: they mean that the connection is closed, which its next use reports.
func (d *deadline) set(t time.Time) {
	if d.write {
		_ = d.conn.SetWriteDeadline(t)
	} else {
		_ = d.conn.SetReadDeadline(t)
	}
}
