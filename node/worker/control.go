package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"lintel/cache/store"
	"lintel/cache/vault"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/proxy"
	"lintel/proxy/telemetry"
)

// control answers the master's calls.
type control struct {
	cpu      cpuMeter
	server   *proxy.Server
	cache    *store.Reader
	vault    *vault.Keeper
	recorder *telemetry.Recorder
	log      *slog.Logger

	damaged    atomic.Bool   // since the last account
	unreadable atomic.Uint64 // the Location of the last such entry
	loads      atomic.Uint64

	mu   sync.Mutex
	held map[store.Location]bool
}

func (c *control) handlers() []ipc.Handler {
	return []ipc.Handler{
		child.Entrust.Handle(c.takeKey),
		child.Load.Handle(c.each(c.server.Load)),
		child.Rehearse.Handle(c.rehearse),
		child.Hold.Handle(c.hold),
		child.Abandon.Handle(c.abandon),
		child.Pulse.Handle(c.pulse),
		child.TakeAccount.Handle(c.takeAccount),
		child.Failed.Handle(c.failed),
		child.Loaded.Handle(c.loaded),
		child.HasLoaded.Handle(c.hasLoaded),
		child.Describe.Handle(c.describe),
		child.Breakers.Handle(c.breakers),
		child.Divide.Handle(c.divide),
		child.Reach.Handle(c.reach),
		child.Recent.Handle(c.recent),
		child.Warm.Handle(c.warm),
		child.Explain.Handle(c.explain),
		child.Occupancy.Handle(c.occupancy),
	}
}

func (c *control) takeKey(_ context.Context, _ *ipc.Peer, raw []byte) (ipc.None, error) {
	return ipc.None{}, c.vault.Take(raw)
}

// each makes a handler that tries every revision, and says why those that failed did.
func (c *control) each(try func(store.Location) error) func(context.Context, *ipc.Peer, []store.Location) ([]string, error) {
	return func(_ context.Context, _ *ipc.Peer, locations []store.Location) ([]string, error) {
		reasons := make([]string, len(locations))
		for i, location := range locations {
			c.loads.Add(1)
			if err := try(location); errors.Is(err, store.ErrDamaged) {
				return nil, err // the disk's fault, not the revision's
			} else if err != nil {
				reasons[i] = err.Error()
			}
		}
		return reasons, nil
	}
}

func (c *control) rehearse(ctx context.Context, master *ipc.Peer, locations []store.Location) (reasons []string, err error) {
	c.server.Rehearsals(func(rehearse func(store.Location) error) { reasons, err = c.each(rehearse)(ctx, master, locations) })
	return reasons, err
}

func (c *control) hold(_ context.Context, _ *ipc.Peer, locations []store.Location) (ipc.None, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := make(map[store.Location]bool, len(locations))
	for _, location := range locations {
		held[location] = true
	}
	c.server.Hold(held)
	for _, location := range locations {
		if !c.held[location] {
			c.loads.Add(1)
			if err := c.server.Load(location); err != nil {
				c.log.Warn("cannot load a revision that is on trial", "error", err)
			}
		}
	}
	c.held = held
	c.server.Sweep()
	return ipc.None{}, nil
}

func (c *control) abandon(_ context.Context, _ *ipc.Peer, locations []store.Location) (held bool, _ error) {
	for _, location := range locations {
		held = c.server.Abandon(location) || held
	}
	return held, nil
}

func (c *control) pulse(context.Context, *ipc.Peer, ipc.None) (uint64, error) {
	const requestsPerLoad = 20 // about what a load with certificates costs
	return c.server.Pulse() + requestsPerLoad*c.loads.Load(), nil
}

func (c *control) takeAccount(context.Context, *ipc.Peer, ipc.None) (child.Account, error) {
	return c.account(), nil
}

func (c *control) account() child.Account {
	tallies := c.server.DrainTallies()
	return child.Account{
		Tallies:     tallies[:min(len(tallies), child.MaxTallies)],
		Traffic:     c.recorder.DrainCounts(),
		CPU:         c.cpu.drain(),
		Connections: c.server.Connections(),
		Damaged:     c.damaged.Swap(false) || c.cache.MetDamage(),
		Unreadable:  store.Location(c.unreadable.Swap(0)),
	}
}

func (c *control) noteDamage(err error) {
	if entry, ok := errors.AsType[*store.EntryError](err); ok {
		c.unreadable.Store(uint64(entry.Location))
	}
	c.damaged.Store(true)
}

func (c *control) failed(_ context.Context, _ *ipc.Peer, id string) ([]telemetry.FailedRequest, error) {
	if request, ok := c.recorder.Failed(id); ok {
		return []telemetry.FailedRequest{request}, nil
	}
	return nil, nil
}

func (c *control) loaded(context.Context, *ipc.Peer, ipc.None) ([]uint64, error) {
	var keys []uint64
	for _, name := range c.server.Loaded() {
		keys = append(keys, store.KeyOf(name))
	}
	return keys, nil
}

func (c *control) hasLoaded(_ context.Context, _ *ipc.Peer, name string) (bool, error) {
	return c.server.HasLoaded(name), nil
}

func (c *control) describe(_ context.Context, _ *ipc.Peer, name string) ([]proxy.Description, error) {
	if description, ok := c.server.Describe(name); ok {
		return []proxy.Description{description}, nil
	}
	return nil, nil
}
