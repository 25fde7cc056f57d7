package origin

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// Group is the endpoints that can answer a request, and the way of choosing among them: in turn.
type Group struct {
	endpoints []*Endpoint
	silence   time.Duration
	turn      atomic.Uint32
}

// NewGroup returns a group of one or more endpoints, which may stay silent for at most silence.
func NewGroup(endpoints []*Endpoint, silence time.Duration) *Group {
	g := &Group{endpoints: endpoints, silence: silence}
	// Or every worker would send its first request for every revision to the same origin.
	g.turn.Store(rand.Uint32())
	return g
}

// Release releases the group's endpoints.
func (g *Group) Release() {
	for _, e := range g.endpoints {
		e.Release()
	}
}

// choice is the order in which one request tries a group's endpoints.
type choice struct {
	endpoints    []*Endpoint
	first, tried int
}

func (g *Group) choose() choice {
	return choice{endpoints: g.endpoints, first: int(g.turn.Add(1) % uint32(len(g.endpoints)))}
}

// next returns nil once all have been tried.
func (c *choice) next() *Endpoint {
	if c.tried == len(c.endpoints) {
		return nil
	}
	c.tried++
	return c.endpoints[(c.first+c.tried-1)%len(c.endpoints)]
}
