package worker

import (
	"errors"
	"io/fs"
	"runtime"

	"lintel/node/child"
	"lintel/node/rundir"
	"lintel/proxy/shard"
)

// Most suspects are innocent, so they give way less than the others in quarantine.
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
	nice := convictNice
	if shard.WardOf(c.Seat.Index) == shard.Suspects {
		nice = suspectNice
	}
	if err := beNice(nice); err != nil && !errors.Is(err, fs.ErrPermission) { // it is lower already
		c.Log.Warn("cannot lower this worker's priority", "error", err)
	}
}
