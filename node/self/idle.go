package self

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	idleInterval = 2 * time.Second
	// idleAllocation is the most that an idle process allocates in an idleInterval.
	idleAllocation = 1 << 20
	// worthShedding is the least growth that is worth two collections.
	worthShedding = 2 << 20
)

// ShedWhenIdle gives memory back to the system each time that the process has grown and then gone
// quiet, until ctx ends. The runtime would take minutes, as it collects only for those who allocate.
func ShedWhenIdle(ctx context.Context) {
	tick := time.NewTicker(idleInterval)
	defer tick.Stop()
	before, least := memoryUse()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		allocated, held := memoryUse()
		if allocated-before < idleAllocation && held > least+worthShedding {
			runtime.GC() // what is in a sync.Pool outlives one collection
			debug.FreeOSMemory()
			_, least = memoryUse()
		}
		before, least = allocated, min(least, held)
	}
}

// memoryUse returns the bytes that have ever been allocated, and those now held from the system.
func memoryUse() (allocated, held uint64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64() - samples[2].Value.Uint64()
}
