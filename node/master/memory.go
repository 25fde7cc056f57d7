package master

import (
	"lintel/node/rundir"
	"lintel/proxy/shard"
)

const (
	// memoryLimit is far above what a process needs. The watchdog ends one that runs away much sooner.
	memoryLimit = 8 << 30
	// heapPerByte is what a live byte may cost before the collector runs.
	heapPerByte = 2
	// quarantineShare is the fraction of the response cache's memory that quarantine workers divide.
	quarantineShare = 16
)

// responseMemoryOf returns a seat's part of the response cache's memory.
func (c Config) responseMemoryOf(seat rundir.Seat) int64 {
	aside := c.ResponseMemory / quarantineShare
	switch seat.Role {
	case rundir.Worker:
		return (c.ResponseMemory - aside) / int64(c.Workers)
	case rundir.Quarantine:
		return aside / shard.QuarantineSeats
	}
	return 0
}

// memoryLimitOf returns the memory at which the process in a seat is ended.
func (c Config) memoryLimitOf(seat rundir.Seat) uint64 {
	return memoryLimit + heapPerByte*uint64(c.responseMemoryOf(seat))
}
