package cluster

import (
	"context"
	"net/http"
	"sync"
	"time"

	"lintel/gossip"
)

const (
	// resolveCall takes a log index.
	resolveCall call[uint64, nothing]  = "/v1/dns/refresh"
	pulseCall   call[nothing, nothing] = "/v1/pulse"
)

// resolveTimeout bounds the wait for a node that gossip takes for alive, and that does not answer.
const resolveTimeout = 3 * time.Second

// Peer returns what gossip knows of the node with this id. It does not read the state.
func (c *Cluster) Peer(id string) gossip.Peer { return c.gossip.Peer(id) }

// Amend changes what this node gossips of itself.
func (c *Cluster) Amend(change func(*gossip.Condition)) { c.gossip.Amend(change) }

// Stopping reports whether this node only waits for its visitors to go elsewhere.
func (c *Cluster) Stopping() bool { return c.Peer(c.Self()).Stopping }

// Pulse returns nil if the node with this id answers.
func (c *Cluster) Pulse(ctx context.Context, id string) error {
	_, err := pulseCall.send(ctx, c, id, nothing{})
	return err
}

// SetDNSRefresher must be called before Run. refresh brings this node's answers up to its state.
func (c *Cluster) SetDNSRefresher(refresh func() error) { c.refreshDNS = refresh }

// RefreshDNS returns once every living node answers by all that this one has applied, or has had resolveTimeout to.
func (c *Cluster) RefreshDNS(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	index, _ := c.State.Applied()
	var calls sync.WaitGroup
	for id := range c.gossip.Living() {
		calls.Go(func() {
			if _, err := resolveCall.send(ctx, c, id, index); err != nil {
				c.config.Log.Warn("a node may still give its old DNS answers", "id", id, "error", err)
			}
		})
	}
	_ = c.refreshDNS() // a state that cannot be read ends the node
	calls.Wait()
}

func (c *Cluster) routeDNS(mux *http.ServeMux) {
	pulseCall.handle(mux, func(context.Context, nothing) (nothing, error) { return nothing{}, nil })
	resolveCall.handle(mux, func(ctx context.Context, index uint64) (nothing, error) {
		if err := c.reach(ctx, index); err != nil {
			return nothing{}, err
		}
		return nothing{}, c.refreshDNS()
	})
}
