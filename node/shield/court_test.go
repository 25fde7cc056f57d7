package shield

import (
	"fmt"
	"slices"
	"time"

	"lintel/cache/store"
	"lintel/proxy/shard"
)

const ordinaryWorkers = 8

// court plays a master whose tenants all have traffic, and carries out what its Inquest rules.
type court struct {
	*Inquest
	now    time.Time
	live   map[string]Swap
	names  []string
	shards shard.Map
	vetoed []string
}

func newCourt(tenants int, standing Standing) *court {
	c := &court{Inquest: NewInquest(Docket{}), now: epoch(), live: map[string]Swap{}, shards: shard.New("node", ordinaryWorkers)}
	for i := range tenants {
		name := fmt.Sprint("t", i)
		c.live[name], c.names = swapOf(name, 1, standing), append(c.names, name)
	}
	return c
}

func (c *court) pass(d time.Duration) {
	var ready [shard.QuarantineSeats]bool
	for seat := range ready {
		if ready[seat] = true; len(c.in(seat)) == 0 {
			c.Interrupted(seat) // its worker has drained
		}
	}
	c.Loaded(ready, c.now)
	c.now = c.now.Add(d)
	c.Review(c.now, func(known Swap) (Swap, bool) { s, ok := c.live[known.Tenant]; return s, ok })
}

// workersOf numbers those in quarantine after the others.
func (c *court) workersOf(tenant string) []int {
	if inside, ok := c.Case(tenant); ok {
		return []int{ordinaryWorkers + inside.Seat}
	}
	return c.shards.Append(nil, store.KeyOf(tenant))
}

func seatOf(worker int) int { return max(Ordinary, worker-ordinaryWorkers) }

// failure is that of a worker which has held its tenants for two seconds.
func (c *court) failure(worker int, running ...string) Failure {
	f := Failure{Seat: seatOf(worker), How: "crashed", Named: len(running) == 1}
	for _, tenant := range c.names {
		if slices.Contains(c.workersOf(tenant), worker) {
			f.Held = append(f.Held, Suspect{c.live[tenant], WindowAfter(2 * time.Second)})
		}
	}
	for _, tenant := range running {
		f.Running = append(f.Running, c.live[tenant])
	}
	return f
}

func (c *court) weigh(f Failure) {
	switch r := c.Failed(f, c.now); {
	case r.Guilty.Tenant == "":
	case r.Guilty.Standing == Settled:
		c.Convict(r.Guilty.Tenant, r.Reason, c.now)
	default:
		c.vetoed = append(c.vetoed, r.Guilty.Tenant)
	}
}

// strike has a request of the tenant's kill a worker.
func (c *court) strike(tenant string) { c.weigh(c.failure(c.workersOf(tenant)[0], tenant)) }

func (c *court) convicts() (names []string) {
	for _, inside := range c.Cases() {
		if inside.Convicted {
			names = append(names, inside.Tenant)
		}
	}
	return names
}

func (c *court) state(tenant string) string {
	switch inside, ok := c.Case(tenant); {
	case !ok:
		return "free"
	case inside.Convicted:
		return "convicted"
	case inside.Suspected():
		return "suspected"
	}
	return "ordered"
}
