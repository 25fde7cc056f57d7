package taster

import (
	"slices"

	"lintel/cache/tenant"
	"lintel/cache/vault"
)

// A batch is closed when it reaches either of these, which keeps short the wait for the next,
// and shares a part of an import between two tasters.
const (
	maxBatchSamples = 512
	maxBatchBytes   = 4 << 20
)

// minBulk is the size from which a batch is likely to be followed by more.
const minBulk = 128

// task is one sample of one call.
type task struct {
	call  *call
	index int
}

func (t task) sample() Sample {
	sample := t.call.samples[t.index]
	// One byte too many is refused just as a gigabyte too many is.
	sample.Document = sample.Document[:min(len(sample.Document), tenant.MaxDocumentSize+vault.Overhead+1)]
	return sample
}

// batch is the work of one taster.
type batch struct {
	tasks     []task
	bytes     int
	scale     Scale
	dangerous bool // it is from a dangerous call
	retry     bool // it is one suspect
}

func (b *batch) samples() []Sample {
	samples := make([]Sample, len(b.tasks))
	for i, t := range b.tasks {
		samples[i] = t.sample()
	}
	return samples
}

func (b *batch) full() bool {
	return len(b.tasks) >= maxBatchSamples || b.bytes >= maxBatchBytes
}

// bulk reports whether the batch may share a taster with others like it.
func (b *batch) bulk() bool { return len(b.tasks) >= minBulk && !b.dangerous }

// isolatedBatch takes work from a dangerous call.
func isolatedBatch(c *call) *batch {
	if len(c.suspects) == 0 {
		b := mergedBatch([]*call{c})
		b.dangerous = true
		return b
	}
	suspect := task{call: c, index: c.suspects[0]}
	c.suspects = c.suspects[1:]
	return &batch{tasks: []task{suspect}, dangerous: true, retry: true}
}

// mergedBatch lets the calls take turns, so that a small one is done near the start of the batch
// however large the others are.
func mergedBatch(calls []*call) *batch {
	b := new(batch)
	for len(calls) > 0 && !b.full() {
		for _, c := range calls {
			for range min(c.priority.share(), len(c.waiting)) {
				if b.full() {
					return b
				}
				t := task{call: c, index: c.waiting[0]}
				c.waiting = c.waiting[1:]
				b.tasks = append(b.tasks, t)
				b.bytes += b.scale.Weigh(t.sample())
			}
		}
		calls = slices.DeleteFunc(calls, func(c *call) bool { return len(c.waiting) == 0 })
	}
	return b
}
