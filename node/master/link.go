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

	overdue  atomic.Int32 // questions that have outlasted their askers' patience
	settling sync.Mutex
	settled  atomic.Bool // it has survived loading the trials that it must hold
	loading  atomic.Bool // it is loading revisions that are not live yet

	connections atomic.Int64 // as of its last account

	gone  chan struct{} // closed when the process has ended, and the next two are set
	cause string
	asked bool
}

func newLink(m *master, seat rundir.Seat, pid int, peer *ipc.Peer) *link {
	return &link{m: m, seat: seat, pid: pid, peer: peer, gone: make(chan struct{})}
}

func (l *link) ended(cause string, asked bool) {
	l.cause, l.asked = cause, asked
	close(l.gone)
}

func (l *link) responsive() bool { return l.overdue.Load() == 0 && l.peer.Err() == nil }

// settle tells a worker which trials to hold, and has it release what is no longer live.
func (l *link) settle() {
	l.settling.Lock()
	defer l.settling.Unlock()
	if _, err := child.Hold.Call(context.Background(), l.peer, l.m.heldBy(l.seat.Index)); err == nil {
		l.settled.Store(true)
	}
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
