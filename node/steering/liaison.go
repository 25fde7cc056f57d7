package steering

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/node/clusterport"
	"lintel/node/ipc"
	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/proxy/ingress"
	"lintel/proxy/spill"
	"lintel/raftfsm"
)

const (
	briefInterval = 250 * time.Millisecond
	// callTimeout bounds the wait for an ingress that is stuck.
	callTimeout = time.Second
	// maxPassing bounds the sockets that are on their way to the ingress.
	maxPassing = 256
)

// Liaison is the half in `lintel node`. Set its fields, and then Run it.
type Liaison struct {
	Cluster       *cluster.Cluster
	Port          *clusterport.Port
	Dir           rundir.Dir
	AuthorityFile string
	// Ready says whether this node has every tenant, and gets their changes.
	Ready func() bool
	// CaughtUp says whether this node's cache is fit to serve other nodes' clients.
	CaughtUp func() bool
	Log      *slog.Logger

	key     *spill.Key
	ingress atomic.Pointer[ipc.Peer]

	mu      sync.Mutex
	steered ingress.Steered
}

// Steered returns the counts since Run began, as of the last briefing.
func (l *Liaison) Steered() ingress.Steered {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.steered
}

// Run returns when ctx ends.
func (l *Liaison) Run(ctx context.Context) {
	hops := l.Port.Listener(clusterport.Spill)
	var passing sync.WaitGroup
	passing.Go(func() { l.passAll(ctx, hops) })
	var signs vitals
	for ctx.Err() == nil {
		report, err := l.brief(ctx)
		if err != nil {
			l.Log.Debug("could not brief the ingress", "error", err)
		}
		if err != nil || !l.CaughtUp() {
			report.Strain = spill.MaxStrain
		}
		signs.note(time.Now(), report.Workforce)
		serving := signs.serving && l.Ready()
		l.Cluster.Amend(func(self *gossip.Condition) {
			self.Strain, self.Serving, self.Overloaded = report.Strain, serving, signs.overloaded
		})
		nap.For(ctx, briefInterval)
	}
	_ = hops.Close()
	passing.Wait()
	if peer := l.ingress.Load(); peer != nil {
		peer.Close()
	}
}

func (l *Liaison) brief(ctx context.Context) (report ingress.Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	b, err := l.compose()
	if err != nil {
		return report, err
	}
	if peer := l.ingress.Load(); peer == nil || peer.Err() != nil {
		conn, err := ipc.Dial(ctx, l.Dir.SteeringSocket())
		if err != nil {
			return report, err
		}
		l.ingress.Store(ipc.NewPeer(conn))
	}
	report, err = brief.Call(ctx, l.ingress.Load(), b)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.steered.Out += report.Out
	l.steered.In += report.In
	l.steered.Unplaced += report.Unplaced
	l.steered.Declined += report.Declined
	return report, err
}

// compose needs no quorum: who belongs is read from this node's own copy of the state.
func (l *Liaison) compose() (briefing, error) {
	if l.key == nil {
		authority, err := os.ReadFile(l.AuthorityFile)
		if err != nil {
			return briefing{}, err
		}
		key, err := spill.DeriveKey(authority)
		if err != nil {
			return briefing{}, err
		}
		l.key = &key
	}
	members, err := l.Cluster.Members()
	return briefing{Format: briefingFormat, Cluster: l.Port.Cluster(), Key: *l.key, Nodes: others(members, l.Cluster.Self())}, err
}

// others returns the members that are worth asking.
func others(members []cluster.Member, self string) (nodes []spill.Node) {
	var here raftfsm.Node
	for _, m := range members {
		if m.ID == self {
			here = m.Node
		}
	}
	for _, m := range members {
		if m.ID != self && !m.Status.Gone() && !m.Witness && !m.Drained {
			nodes = append(nodes, spill.Node{
				ID: m.ID, Region: m.Region, Address: cmp.Or(m.Address, m.Cluster), Distance: distance(here, m.Node), Strain: m.Strain,
				OtherPool: m.Fallback() != here.Fallback(), Ahead: here.Fallback() && !m.Fallback(),
			})
		}
	}
	return nodes
}

func distance(a, b raftfsm.Node) spill.Distance {
	switch {
	case a.Region != b.Region:
		return spill.Elsewhere
	case a.Zone != b.Zone:
		return spill.SameRegion
	}
	return spill.SameZone
}

func (l *Liaison) passAll(ctx context.Context, hops net.Listener) {
	var passing sync.WaitGroup
	defer passing.Wait()
	slots := make(chan struct{}, maxPassing)
	for {
		conn, err := hops.Accept()
		if err != nil {
			return
		}
		slots <- struct{}{}
		passing.Go(func() {
			defer func() { <-slots }()
			if err := l.pass(ctx, conn.(*net.TCPConn)); err != nil {
				l.Log.Debug("could not pass a hop to the ingress", "error", err)
			}
		})
	}
}

// pass gives conn to the ingress. If this node is not ready, merely closing it declines.
func (l *Liaison) pass(ctx context.Context, conn *net.TCPConn) error {
	defer conn.Close()
	peer := l.ingress.Load()
	if peer == nil || !l.CaughtUp() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		_, err = arrive.Call(ctx, peer, arrival{ipc.Descriptors{FDs: []int{int(fd)}}})
	})
	return errors.Join(closed, err)
}
