package master

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

const (
	farewellPatience = 500 * time.Millisecond
	// groupPatience is how near in time a child's signal and the master's must be to count as one.
	groupPatience = 500 * time.Millisecond
)

// everyoneIsLeaving decides what a SIGTERM meant. If it was for the master alone, and there is a
// node to start another, the children serve on.
func (m *master) everyoneIsLeaving(signals <-chan os.Signal) bool {
	since := time.Now().Add(-groupPatience)
	return await(context.Background(), groupPatience, func() bool {
		left := m.lastLeft.Load()
		return left != nil && left.After(since) || len(m.attached()) == 0 || len(signals) > 0
	})
}

func (m *master) sayFarewell(final bool) {
	ctx, cancel := context.WithTimeout(context.Background(), farewellPatience)
	defer cancel()
	for _, node := range m.attached() {
		_, _ = callFarewell.Call(ctx, node, farewell{Final: final}) // a node that is stopped reads it later
	}
}

// endChildren drains the ingress first, so that the workers get the last connections that it took.
func (m *master) endChildren() error {
	ingress, workers := occupantsOf([]*slot{m.ingress}), append(occupantsOf(m.serving()), m.retiring()...)
	m.sockets.close()
	return errors.Join(
		end(context.Background(), ingress, syscall.SIGTERM, ingressPatience),
		end(context.Background(), workers, syscall.SIGTERM, workerPatience),
	)
}
