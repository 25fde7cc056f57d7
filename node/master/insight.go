package master

import (
	"context"
	"errors"
	"sync"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy"
)

const (
	callOccupancy ipc.Method[ipc.None, []Worker]                = "occupancy"
	callExplain   ipc.Method[proxy.Question, proxy.Explanation] = "explain"
)

// Worker is how an ordinary worker, or one of quarantine, stands.
type Worker struct {
	rundir.Seat
	PID      int // 0 while the seat is empty
	Answered bool
	child.Holding
}

// Occupancy returns every ordinary worker in order, and then those of quarantine that are running.
func (c *Client) Occupancy(ctx context.Context) ([]Worker, error) {
	return call(ctx, c, callOccupancy, ipc.None{})
}

// Explain has one of the workers that serve a tenant say what would become of a request.
func (c *Client) Explain(ctx context.Context, q proxy.Question) (proxy.Explanation, error) {
	return call(ctx, c, callExplain, q)
}

func (m *master) occupancy(context.Context, ipc.None) ([]Worker, error) {
	var (
		slots   = m.serving()
		workers = make([]Worker, 0, len(slots))
		asked   sync.WaitGroup
	)
	for _, s := range slots {
		l := s.link.Load()
		if l == nil && s.seat.Role == rundir.Quarantine {
			continue
		}
		if workers = append(workers, Worker{Seat: s.seat}); l == nil {
			continue
		}
		w := &workers[len(workers)-1]
		asked.Go(func() {
			*w, _ = ask(l, statusPatience, func(l *link) Worker {
				holding, err := child.Occupancy.Call(context.Background(), l.peer, ipc.None{})
				return Worker{Answered: err == nil, Holding: holding}
			})
			w.Seat, w.PID = l.seat, l.pid
		})
	}
	asked.Wait()
	return workers, nil
}

// explain asks one worker only, since the request may be what kills it. The managed rules may take a
// second, so a late answer is not held against it.
func (m *master) explain(ctx context.Context, q proxy.Question) (proxy.Explanation, error) {
	_, workers := m.shardOf(q.Tenant)
	for _, l := range linksOf(workers) {
		if l.responsive() {
			return child.Explain.Call(ctx, l.peer, q)
		}
	}
	return proxy.Explanation{}, errors.New("none of the tenant's workers answers")
}
