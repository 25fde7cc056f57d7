package proxy

import (
	"os"
	"sync/atomic"
	"time"
)

// drainCheck is how long a worker goes by what it last saw of Config.DrainFile.
const drainCheck = 250 * time.Millisecond

// drainSign follows whether the node is drained. Only requests look, so an idle worker is never woken.
type drainSign struct {
	looked atomic.Int64 // in which period of drainCheck
	up     atomic.Bool
}

func (d *drainSign) isUp(path string, now time.Time) bool {
	period := now.UnixNano() / int64(drainCheck)
	if last := d.looked.Load(); path != "" && last != period && d.looked.CompareAndSwap(last, period) {
		_, err := os.Stat(path)
		d.up.Store(err == nil)
	}
	return d.up.Load()
}
