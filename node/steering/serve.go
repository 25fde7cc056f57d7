package steering

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"lintel/cache/store/disk"
	"lintel/node/clusterport"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy/handoff"
	"lintel/proxy/ingress"
	"lintel/proxy/spill"
)

const acceptPause = 50 * time.Millisecond

// desk is the ingress's half.
type desk struct {
	ingress *ingress.Ingress
	dir     rundir.Dir
	log     *slog.Logger

	mu   sync.Mutex
	last briefing
}

// Serve answers Liaisons for the life of the process, which must hold the ingress's seat.
func Serve(server *ingress.Ingress, dir rundir.Dir, log *slog.Logger) error {
	d := &desk{ingress: server, dir: dir, log: log}
	if err := d.recall(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("no connection can go to another node until `lintel node` runs", "error", err)
	}
	l, err := ipc.Listen(dir.SteeringSocket())
	if err != nil {
		return err
	}
	for {
		switch conn, err := l.AcceptUnix(); {
		case err == nil:
			ipc.NewPeer(conn, brief.Handle(d.brief), arrive.Handle(d.arrive))
		case handoff.IsShortage(err):
			time.Sleep(acceptPause)
		default:
			return err
		}
	}
}

// recall takes up the briefing that an earlier ingress kept.
func (d *desk) recall() error {
	kept, err := os.ReadFile(d.dir.Briefing())
	if err != nil {
		return err
	}
	var b briefing
	if json.Unmarshal(kept, &b) != nil || b.Format != briefingFormat {
		return fmt.Errorf("%s is damaged, or of another format", d.dir.Briefing())
	}
	return d.adopt(b)
}

func (d *desk) brief(_ context.Context, _ *ipc.Peer, b briefing) (ingress.Report, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if b.Cluster != d.last.Cluster || b.Key != d.last.Key || !slices.Equal(b.Nodes, d.last.Nodes) {
		if err := d.adopt(b); err != nil {
			return ingress.Report{}, err
		}
		if err := d.keep(b); err != nil {
			d.log.Warn("the next ingress will need `lintel node` to learn of the other nodes", "error", err)
		}
	}
	return d.ingress.Report(), nil
}

func (d *desk) adopt(b briefing) error {
	credentials, err := b.Key.Credentials()
	if err != nil {
		return err
	}
	d.last = b
	d.ingress.SetCluster(ingress.Cluster{
		Credentials: credentials,
		Nodes:       b.Nodes,
		Dial: func(ctx context.Context, node spill.Node) (net.Conn, error) {
			return clusterport.Dial(ctx, clusterport.Spill, node.Address, b.Cluster, node.ID)
		},
	})
	return nil
}

// keep does not sync: after a power cut `lintel node` starts first.
func (d *desk) keep(b briefing) error {
	encoded, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return disk.Replace(d.dir.Briefing(), encoded)
}

func (d *desk) arrive(_ context.Context, _ *ipc.Peer, a arrival) (ipc.None, error) {
	if len(a.FDs) != 1 {
		a.Close()
		return ipc.None{}, errors.New("an arrival must carry one socket")
	}
	file := os.NewFile(uintptr(a.FDs[0]), "hop")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err == nil {
		d.ingress.Arrive(conn)
	}
	return ipc.None{}, err
}
