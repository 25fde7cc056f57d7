package taster

import (
	"errors"
	"slices"
	"testing"
)

func enqueue(t *testing.T, q *queue, samples []Sample, priority Priority) *call {
	t.Helper()
	c := newCall(samples, priority)
	if err := q.add(c); err != nil {
		t.Fatal(err)
	}
	return c
}

func position(b *batch, c *call) int {
	return slices.IndexFunc(b.tasks, func(t task) bool { return t.call == c })
}

func TestABatchGoesByPriorityAndStarvesNobody(t *testing.T) {
	q := newQueue()
	admission := enqueue(t, q, good(1), Admission)
	huge := enqueue(t, q, good(3*maxBatchSamples), Rollout)
	rollback := enqueue(t, q, good(1), Rollback)
	b := q.take()
	got := []int{position(b, rollback), position(b, huge), position(b, admission), len(b.tasks)}
	if want := []int{0, 1, 1 + Rollout.share(), maxBatchSamples}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCallsThatMissedABatchLeadTheNext(t *testing.T) {
	q := newQueue()
	samples := good(2)
	for range maxBatchSamples {
		enqueue(t, q, samples, Admission)
	}
	last := enqueue(t, q, samples, Admission)
	if first, second := position(q.take(), last), position(q.take(), last); first != -1 || second != 0 {
		t.Errorf("the last call was at %d and then at %d", first, second)
	}
}

func TestDangerousCallsLeaveATasterForOthers(t *testing.T) {
	q := newQueue()
	dangerous := enqueue(t, q, good(10*maxBatchSamples), Rollback)
	b := q.take()
	q.suspect(b.tasks[0])
	q.release(b, b.tasks[1:])
	innocent := enqueue(t, q, good(10*maxBatchSamples), Admission)

	if b := q.take(); !b.retry || len(b.tasks) != 1 {
		t.Errorf("the suspect is in a batch of %d", len(b.tasks))
	}
	if position(q.take(), innocent) != -1 {
		t.Error("a dangerous call shares its batch")
	}
	if b := q.take(); position(b, innocent) != 0 || position(b, dangerous) != -1 {
		t.Error("the last taster is not the innocent call's")
	}
	if q.take() != nil {
		t.Errorf("more than %d batches are under way", maxBatches)
	}
}

func TestAFullQueueIsBusyForItsOwnPriorityOnly(t *testing.T) {
	huge := slices.Repeat([]Sample{{Document: make([]byte, 1<<20)}}, 1000)
	for name, c := range map[string]struct {
		samples []Sample
		fit     int
	}{
		"by calls": {good(1), maxQueuedCalls},
		"by bytes": {huge, maxQueuedBytes / maxCallCost},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue()
			var last *call
			for range c.fit {
				last = enqueue(t, q, c.samples, Admission)
			}
			if err := q.add(newCall(c.samples, Admission)); !errors.Is(err, ErrBusy) {
				t.Errorf("got %v, want ErrBusy", err)
			}
			enqueue(t, q, c.samples, Rollback)
			q.abandon(last, errClosed)
			enqueue(t, q, c.samples, Admission)
		})
	}
}
