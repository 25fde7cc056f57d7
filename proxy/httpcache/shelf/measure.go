package shelf

import (
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	// reportWords is more than a node can have workers.
	reportWords = 2048
	// reportTerm is how long a worker's memory is counted after it last said what it holds.
	reportTerm = 30 * time.Second
)

// summary is the start of the table.
type summary struct {
	totals                                   [shardCount]atomic.Uint64
	diskEvictions, memoryEvictions, refusals atomic.Uint64
	reports                                  [reportWords]struct{ at, bytes, records atomic.Int64 }
}

// Tier is what the disk, or the memory of all workers, holds.
type Tier struct {
	Bytes, Records int64
	Evictions      uint64
}

// Usage is what a node's workers hold together.
type Usage struct {
	Disk, Memory Tier
	// Refusals counts the records that the disk did not take.
	Refusals uint64
}

func (s *Shelf) publish(t *table, now time.Time) {
	report := &t.reports[s.config.Worker%reportWords]
	bytes, records := s.memory.usage()
	report.bytes.Store(bytes)
	report.records.Store(records)
	report.at.Store(now.UnixMicro())
}

// Measure reads the table in runDir, from any process. Without one, nothing is held.
func Measure(runDir string) Usage {
	file, err := os.Open(filepath.Join(runDir, tableFile))
	if err != nil {
		return Usage{}
	}
	defer file.Close()
	s := new(summary)
	if _, err := io.ReadFull(file, unsafe.Slice((*byte)(unsafe.Pointer(s)), unsafe.Sizeof(*s))); err != nil {
		return Usage{}
	}
	held := s.held()
	u := Usage{
		Disk:     Tier{Bytes: held.bytes, Records: held.files, Evictions: s.diskEvictions.Load()},
		Memory:   Tier{Evictions: s.memoryEvictions.Load()},
		Refusals: s.refusals.Load(),
	}
	for i := range s.reports {
		if report := &s.reports[i]; time.Since(time.UnixMicro(report.at.Load())) < reportTerm {
			u.Memory.Bytes += report.bytes.Load()
			u.Memory.Records += report.records.Load()
		}
	}
	return u
}
