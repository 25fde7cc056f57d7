package master

import (
	"testing"

	"lintel/node/rundir"
	"lintel/proxy/shard"
)

func TestAllSeatsTogetherKeepToTheResponseCachesMemory(t *testing.T) {
	worker, quarantine := rundir.Seat{Role: rundir.Worker}, rundir.Seat{Role: rundir.Quarantine}
	for _, workers := range []int{1, 7, MaxWorkers} {
		c := Config{Workers: workers, ResponseMemory: 64 << 30}
		sum := int64(workers)*c.Child(worker, nil).ResponseMemory + shard.QuarantineSeats*c.Child(quarantine, nil).ResponseMemory
		if sum > c.ResponseMemory || sum < c.ResponseMemory-1<<20 {
			t.Errorf("%d workers: the seats get %d bytes of %d", workers, sum, c.ResponseMemory)
		}
		if limit := c.memoryLimitOf(worker); limit < memoryLimit+uint64(c.responseMemoryOf(worker)) {
			t.Errorf("%d workers: a full cache counts against the limit of %d bytes", workers, limit)
		}
	}
}
