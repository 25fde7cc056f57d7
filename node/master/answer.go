package master

import (
	"context"
	"errors"
	"net"
	"time"

	"lintel/node/child"
	"lintel/node/ipc"
)

const acceptPause = 50 * time.Millisecond

func (m *master) accept(l *net.UnixListener) {
	handlers := []ipc.Handler{
		child.Hello.Handle(m.hello),
		child.Leaving.Handle(m.leaving),
		child.Parting.Handle(m.parting),
		child.Pulse.Handle(m.pulse),
		callEntrust.Handle(m.takeKey),
		callAttach.Handle(m.attach),
		callYield.Handle(m.yield),
		callHottest.Handle(onDuty(m, m.hottest)),
		callAudition.Handle(onDuty(m, m.audition)),
		callTaste.Handle(onDuty(m, m.taste)),
		callStage.Handle(onDuty(m, m.stageOnly)),
		callApply.Handle(onDuty(m, m.applyInOrder)),
		callObserve.Handle(onDuty(m, m.observe)),
		callCondition.Handle(onDuty(m, m.condition)),
		callRenew.Handle(onDuty(m, m.renew)),
		callStatus.Handle(onDuty(m, m.status)),
		callTenant.Handle(onDuty(m, m.tenant)),
		callMeasure.Handle(onDuty(m, m.measure)),
		callDescribe.Handle(onDuty(m, m.describeWithBreakers)),
		callDivide.Handle(onDuty(m, m.divide)),
		callFailed.Handle(onDuty(m, m.failed)),
		callCases.Handle(onDuty(m, m.cases)),
		callCrashes.Handle(onDuty(m, m.crashes)),
		callConfine.Handle(onDuty(m, m.confine)),
		callRelease.Handle(onDuty(m, m.release)),
		callHear.Handle(onDuty(m, m.hear)),
		callOccupancy.Handle(onDuty(m, m.occupancy)),
		callExplain.Handle(onDuty(m, m.explain)),
		callRecent.Handle(onDuty(m, m.recent)),
		callSignatures.Handle(onDuty(m, m.signatures)),
		callLift.Handle(onDuty(m, m.liftSignatures)),
	}
	handlers = append(handlers, m.runners.Handlers()...) // also off duty, for workers that drain
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			m.log.Warn("cannot accept a call", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		ipc.NewPeer(conn, handlers...)
	}
}

// errRetired tells the Client to ask the next master.
var errRetired = errors.New("the master is ending")

// onDuty runs f only between the master's opening and its retirement, which ends f's context.
func onDuty[In, Out any](m *master, f func(context.Context, In) (Out, error)) func(context.Context, *ipc.Peer, In) (Out, error) {
	return func(ctx context.Context, _ *ipc.Peer, in In) (out Out, err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(m.duty, cancel)()
		if err = m.awaitOpening(ctx); err == nil {
			out, err = f(ctx, in)
		}
		if err != nil && m.duty.Err() != nil {
			err = errRetired
		}
		return out, err
	}
}

func (m *master) awaitOpening(ctx context.Context) error {
	select {
	case <-m.opened:
	case <-ctx.Done():
	}
	if m.duty.Err() != nil {
		return errRetired
	}
	return ctx.Err()
}

// attach notes a node for the farewell, and waits for a while for all the children.
func (m *master) attach(ctx context.Context, node *ipc.Peer, _ ipc.None) (ipc.None, error) {
	m.mu.Lock()
	if m.duty.Err() == nil { // a node that comes too late is not told to give up, but starts the next master
		m.nodes[node] = true
	}
	m.mu.Unlock()
	go func() {
		<-node.Done()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.nodes, node)
	}()
	if err := m.awaitOpening(ctx); err != nil {
		return ipc.None{}, err
	}
	<-m.underway
	return ipc.None{}, nil
}

func (m *master) attached() (nodes []*ipc.Peer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for node := range m.nodes {
		nodes = append(nodes, node)
	}
	return nodes
}
