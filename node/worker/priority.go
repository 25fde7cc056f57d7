package worker

import (
	"errors"
	"io/fs"
	"runtime"

	"lintel/node/child"
	"lintel/node/rundir"
	"lintel/node/self"
	"lintel/proxy/shard"
)

// Only convicts give way to nearly everything. Nothing is proved against the others in quarantine, and
// on a busy machine convictNice can keep a request waiting for seconds.
const (
	suspectNice = 5
	convictNice = 15
)

// giveWay lowers a quarantine worker's threads and priority. It follows the start, which requests may be waiting for.
func giveWay(c *child.Child) {
	if c.Seat.Role != rundir.Quarantine {
		return
	}
	runtime.GOMAXPROCS(child.QuarantineThreads(runtime.GOMAXPROCS(0)))
	nice := suspectNice
	if shard.WardOf(c.Seat.Index) == shard.Convicts {
		nice = convictNice
	}
	if err := self.BeNice(nice); err != nil && !errors.Is(err, fs.ErrPermission) { // it is lower already
		c.Log.Warn("cannot lower this worker's priority", "error", err)
	}
}
