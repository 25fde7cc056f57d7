package raftfsm

import (
	"bytes"
	"time"

	"lintel/pipeline"
)

// Ripening brings the fallback pool's next tenants to their ripe revisions, about as many as a sweep sees to.
type Ripening struct {
	// Advance first moves the horizon up to the lag. Without it, only what was begun is carried on.
	Advance bool `json:"advance,omitempty"`
}

// PoolWork says whether a Ripening has anything to carry on, and whether it has more if it advances.
func (v View) PoolWork(now time.Time) (begun, due bool) {
	if !v.PoolIsOpen() {
		return false, false
	}
	begun = !v.PoolIsStocked() || len(poolStirred.keys(v.txn, nil, nil, 1)) > 0
	for key := range poolQueue.scan(v.txn, nil, nil) {
		return begun || readNumber(key) <= v.horizon(), readNumber(key) <= v.ripeAt(now)
	}
	return begun, false
}

func (a *applier) ripen(r Ripening) {
	if !a.PoolIsOpen() {
		return
	}
	if r.Advance {
		a.setCounter(horizonKey, max(a.horizon(), min(a.ripeAt(a.now), a.index)))
	}
	a.stockPool(a.takeQueued(a.retryHeld(a.part)))
}

// Each of the steps takes the room that the entry has for tenants, and returns what is left.

// retryHeld tries again those that waited for a tenant which has moved.
func (a *applier) retryHeld(room int) int {
	for room > 0 {
		first := poolStirred.keys(a.txn, nil, nil, 1)
		if len(first) == 0 {
			break
		}
		mover := first[0]
		prefix, tried := under(string(mover)), bytes.Clone(poolStirred.get(a.txn, mover))
		next := poolHeld.keys(a.txn, prefix, append(tried, 0), 1)
		if len(next) == 0 {
			poolStirred.remove(a.txn, mover)
			room--
			continue
		}
		poolStirred.put(a.txn, mover, next[0])
		poolHeld.remove(a.txn, next[0])
		room -= a.settle(string(next[0][len(prefix):]))
	}
	return room
}

func (a *applier) takeQueued(room int) int {
	for _, key := range poolQueue.keys(a.txn, nil, nil, room) {
		if room <= 0 || readNumber(key) > a.horizon() {
			break
		}
		poolQueue.remove(a.txn, key)
		room -= a.settle(string(key[len(number(0)):]))
	}
	return room
}

// stockPool goes on with the one pass through all tenants, which the pool's first node sets off.
func (a *applier) stockPool(room int) {
	from := bytes.Clone(poolStocking.get(a.txn, []byte(stockingKey)))
	if from == nil || room <= 0 {
		return
	}
	for _, key := range blobs(tenants).keys(a.txn, nil, from, room+1) {
		if room <= 0 {
			poolStocking.put(a.txn, []byte(stockingKey), key)
			return
		}
		name := string(key)
		for _, r := range a.Revisions(name) {
			if r.State == Good && r.GoodAt > a.horizon() && !pipeline.IsBlock(name) {
				poolQueue.put(a.txn, append(number(r.GoodAt), name...), []byte{})
			}
		}
		room -= a.settle(name)
	}
	poolStocking.remove(a.txn, []byte(stockingKey))
}
