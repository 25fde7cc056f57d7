package master

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
)

// link is the master's connection to one child.
type link struct {
	m    *master
	seat rundir.Seat
	pid  int
	peer *ipc.Peer

	build child.Build

	overdue  atomic.Int32 // questions that have outlasted their askers' patience
	settling sync.Mutex
	settled  atomic.Bool // it has survived loading the trials that it must hold
	tainted  atomic.Bool // it has abandoned a revision

	connections atomic.Int64 // as of its last account

	gone   chan struct{} // closed when the process has ended, and ending is set
	ending ending
}

func newLink(m *master, seat rundir.Seat, pid int, peer *ipc.Peer) *link {
	return &link{m: m, seat: seat, pid: pid, peer: peer, gone: make(chan struct{})}
}

func (l *link) ended(e ending) {
	l.ending = e
	close(l.gone)
}

func (l *link) responsive() bool { return l.overdue.Load() == 0 && l.peer.Err() == nil }

// settle tells a worker which trials to hold, and has it release what is no longer live.
func (l *link) settle() {
	l.settling.Lock()
	defer l.settling.Unlock()
	l.abandon(l.m.condemned()...)
	if _, err := child.Hold.Call(context.Background(), l.peer, l.m.heldBy(l.seat)); err == nil {
		l.settled.Store(true)
	}
}

func (m *master) settleAll() {
	askAll(m.serving(), sweepPatience, func(l *link) ipc.None { l.settle(); return ipc.None{} })
}

// ask runs question, which calls the worker with no deadline, and waits for it within patience.
// Until a late answer has come the worker is asked nothing else, so a stopped one costs one wait.
// Afterwards it is told of the swaps that it has missed.
func ask[T any](l *link, patience time.Duration, question func(*link) T) (answer T, inTime bool) {
	if l.overdue.Load() > 0 {
		return answer, false
	}
	answers := make(chan T, 1)
	go func() { answers <- question(l) }()
	select {
	case answer = <-answers:
		return answer, true
	case <-time.After(patience):
	}
	l.overdue.Add(1)
	go func() {
		<-answers
		l.overdue.Add(-1)
		l.settle()
	}()
	return answer, false
}

// askAll asks workers side by side, and returns the answers that came in time.
func askAll[T any](workers []*slot, patience time.Duration, question func(*link) T) (answers []T) {
	var (
		mu sync.Mutex
		wg sync.WaitGroup
	)
	for _, l := range linksOf(workers) {
		wg.Go(func() {
			if answer, ok := ask(l, patience, question); ok {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, answer)
			}
		})
	}
	wg.Wait()
	return answers
}
