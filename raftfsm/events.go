package raftfsm

import (
	"iter"
	"sort"
	"time"

	"lintel/pipeline"
)

const (
	keptEvents = 20_000
	// keptPurgeEvents are kept besides, so that a stream of purges pushes out only purges.
	keptPurgeEvents = 10_000
	// eventTenants bounds the tenants that one event names.
	eventTenants = 10

	purgeEventsKey  = "purge events"
	droppedPurgeKey = "dropped purge"
	droppedEventKey = "dropped event"
)

// Event is one line of the audit trail. Apply writes it with the change that it
// tells of, so every node has the same trail, and nothing is missing from it.
type Event struct {
	// ID counts from 1.
	ID uint64 `json:"id"`
	// Time is when it happened.
	Time time.Time `json:"time"`
	// Type is the kind of thing that did.
	Type string `json:"type"`
	// Author is empty for what the cluster decided by itself.
	Author string `json:"author,omitempty"`
	// Rollout is the id of the one that it concerns.
	Rollout string `json:"rollout,omitempty"`
	// Tenants names the first of those that it concerns.
	Tenants []string `json:"tenants,omitempty"`
	// Message says it for people.
	Message string `json:"message"`
}

// LastEvent is the id of the newest event.
func (v View) LastEvent() uint64 { return v.counter(eventsKey) }

// Events yields those after an id, oldest first.
func (v View) Events(after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for _, event := range events.scan(v.txn, nil, append(number(after), 0)) {
			if !yield(event) {
				return
			}
		}
	}
}

// EventBefore returns the id of the last event before a time.
func (v View) EventBefore(t time.Time) uint64 {
	return uint64(sort.Search(int(v.LastEvent()), func(i int) bool {
		for next := range v.Events(uint64(i)) {
			return !next.Time.Before(t)
		}
		return true
	}))
}

func (a *applier) tell(e Event) {
	e.ID, e.Time, e.Author = a.next(eventsKey), a.now, a.author
	e.Tenants = e.Tenants[:min(len(e.Tenants), eventTenants)]
	events.put(a.txn, number(e.ID), e)
	switch {
	case e.Type == purgeEvent && a.next(purgeEventsKey) > keptPurgeEvents:
		a.dropOldest(droppedPurgeKey, true)
	case e.Type != purgeEvent && e.ID-a.counter(purgeEventsKey) > keptEvents:
		a.dropOldest(droppedEventKey, false)
	}
}

// dropOldest removes the oldest event that is a purge, or that is not. The counter has the last one's id.
func (a *applier) dropOldest(counter string, isPurge bool) {
	oldest := a.counter(counter)
	for event := range a.Events(oldest) {
		if (event.Type == purgeEvent) == isPurge {
			oldest = event.ID
			break
		}
	}
	events.remove(a.txn, number(oldest))
	a.setCounter(counter, oldest)
}

func (a *applier) tellOf(r pipeline.Rollout, kind, message string) {
	a.tell(Event{Type: kind, Rollout: r.ID, Tenants: r.Tenants, Message: message})
}
