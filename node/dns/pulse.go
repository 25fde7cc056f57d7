package dns

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"lintel/node/nap"
)

const (
	pulseInterval = 500 * time.Millisecond
	// pulseSilence is how long a node must have failed to answer.
	pulseSilence = 2 * time.Second
)

// pulses asks each node directly whether it is there. Gossip probes one node at a time and waits for others
// to agree, so it is slowest just when a zone or a whole pool has died.
type pulses struct {
	mu    sync.Mutex
	nodes map[string]*pulse
}

type pulse struct {
	asking, silent bool
	answered       time.Time
}

func (p *pulses) silent(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.nodes[id] != nil && p.nodes[id].silent
}

// run returns when ctx ends.
func (p *pulses) run(ctx context.Context, worthAsking func() []string, ask func(ctx context.Context, id string) error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for going := true; going; going = nap.For(ctx, pulseInterval) {
		for id, state := range p.due(worthAsking()) {
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, pulseSilence)
				defer cancel()
				p.note(state, ask(ctx, id) == nil)
			})
		}
	}
}

// due forgets all other nodes, and returns those of ids that are not being asked already.
func (p *pulses) due(ids []string) map[string]*pulse {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes == nil {
		p.nodes = map[string]*pulse{}
	}
	maps.DeleteFunc(p.nodes, func(id string, _ *pulse) bool { return !slices.Contains(ids, id) })
	due := map[string]*pulse{}
	for _, id := range ids {
		if p.nodes[id] == nil {
			p.nodes[id] = &pulse{}
		}
		if state := p.nodes[id]; !state.asking {
			state.asking, due[id] = true, state
		}
	}
	return due
}

func (p *pulses) note(state *pulse, answered bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if answered {
		state.answered = time.Now()
	}
	state.asking, state.silent = false, time.Since(state.answered) >= pulseSilence
}
