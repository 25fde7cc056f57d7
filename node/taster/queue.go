package taster

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// Each priority has these limits to itself, so a flood of admissions cannot shut out a rollback.
const (
	maxQueuedCalls = 4096
	maxQueuedBytes = 256 << 20
	// maxCallCost caps what one call counts for, so that a huge one gets in and leaves room.
	maxCallCost = maxQueuedBytes / 4
)

const (
	maxBatches = 3 // at once
	// maxDangerousBatches leaves a taster for the calls that have harmed none.
	maxDangerousBatches = maxBatches - 1
	// maxSetbacks is how many tasters may fail before they take any work until calls give up.
	maxSetbacks = 3
)

// queue holds the unfinished calls, and decides what is tasted next. It does no I/O.
type queue struct {
	changed chan struct{} // signals that take may have something new

	mu        sync.Mutex
	calls     []*call // the one that has waited longest for a turn comes first
	closed    bool
	batches   int // under way
	dangerous int // of those
}

func newQueue() *queue {
	return &queue{changed: make(chan struct{}, 1)}
}

func (q *queue) signal() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

func (q *queue) add(c *call) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return errClosed
	}
	calls, bytes := 1, c.cost
	for _, other := range q.calls {
		if other.priority == c.priority {
			calls++
			bytes += other.cost
		}
	}
	if calls > maxQueuedCalls || bytes > maxQueuedBytes {
		return fmt.Errorf("%w: its queue is full", ErrBusy)
	}
	q.calls = append(q.calls, c)
	q.signal()
	return nil
}

// take returns the next batch, or nil if none may start now. The batch must be given to release.
func (q *queue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.batches == maxBatches {
		return nil
	}
	ready := slices.DeleteFunc(slices.Clone(q.calls), func(c *call) bool {
		return !c.hasWork() || c.dangerous && q.dangerous == maxDangerousBatches
	})
	if len(ready) == 0 {
		return nil
	}
	slices.SortStableFunc(ready, func(a, b *call) int { return cmp.Compare(b.priority, a.priority) })

	var b *batch
	if ready[0].dangerous {
		b = isolatedBatch(ready[0])
		q.dangerous++
	} else {
		b = mergedBatch(slices.DeleteFunc(ready, func(c *call) bool { return c.dangerous }))
	}
	q.batches++
	q.moveToBack(callsOf(b.tasks))
	return b
}

func callsOf(tasks []task) map[*call]bool {
	calls := map[*call]bool{}
	for _, t := range tasks {
		calls[t.call] = true
	}
	return calls
}

func (q *queue) moveToBack(served map[*call]bool) {
	var front, back []*call
	for _, c := range q.calls {
		if served[c] {
			back = append(back, c)
		} else {
			front = append(front, c)
		}
	}
	q.calls = slices.Concat(front, back)
}

// settle records a task's verdict.
func (q *queue) settle(t task, verdict Verdict) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.call.finished() {
		return
	}
	t.call.lost = 0
	t.call.verdicts[t.index] = verdict
	if t.call.owed--; t.call.owed == 0 {
		q.finish(t.call, nil)
	}
}

// suspect records that a taster died on a task for the first time.
func (q *queue) suspect(t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.call.dangerous = true
	t.call.suspects = append(t.call.suspects, t.index)
}

// lose records that a batch's taster ended before it had taken the batch.
func (q *queue) lose(b *batch, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for c := range callsOf(b.tasks) {
		if c.lost++; c.lost == maxSetbacks {
			q.finish(c, err)
		}
	}
}

// release ends a batch, and takes back the tasks that its taster never reached.
func (q *queue) release(b *batch, untasted []task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range untasted {
		if b.retry {
			t.call.suspects = append(t.call.suspects, t.index)
		} else {
			t.call.waiting = append(t.call.waiting, t.index)
		}
	}
	q.batches--
	if b.dangerous {
		q.dangerous--
	}
	q.signal()
}

// abandon ends a call with err, unless it has ended already.
func (q *queue) abandon(c *call, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.finish(c, err)
}

// failWaiting ends with err the calls that need another taster.
func (q *queue) failWaiting(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range slices.Clone(q.calls) {
		if c.hasWork() {
			q.finish(c, err)
		}
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, c := range slices.Clone(q.calls) {
		q.finish(c, errClosed)
	}
}

func (q *queue) finish(c *call, err error) {
	if c.finished() {
		return
	}
	c.err = err
	close(c.done)
	q.calls = slices.DeleteFunc(q.calls, func(other *call) bool { return other == c })
}
