package gossip

import (
	"context"
	"time"

	"github.com/hashicorp/memberlist"
)

// strainInterval is how often a change of Strain alone is passed on. It changes often, and is only a preference.
const strainInterval = time.Second

// Condition is what a node says of its ingress and workers.
type Condition struct {
	// Strain is the quarters of its workers that are down or overloaded.
	Strain int `json:"strain,omitempty"`
	// Serving says that it has every tenant, an ingress and a worker. A drained node may have.
	Serving bool `json:"serving,omitempty"`
	// Overloaded says that it has lastingly more work than it can do.
	Overloaded bool `json:"overloaded,omitempty"`
	// Stopping says that it serves on only until its visitors have gone elsewhere.
	Stopping bool `json:"stopping,omitempty"`
}

// Amend changes what this node says of itself. The others hear within a few tenths of a second,
// unless only Strain has changed.
func (r *roster) Amend(change func(*Condition)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	self := r.peers[r.self]
	before := self.Condition
	change(&self.Condition)
	r.peers[r.self] = self
	if before.Strain = self.Strain; before != self.Condition {
		select {
		case r.amended <- struct{}{}:
		default:
		}
	}
}

func (r *roster) condition() Condition { return r.Peer(r.self).Condition }

// announce keeps what the others have heard, which is said at first, up to date until ctx ends.
func (r *roster) announce(ctx context.Context, list *memberlist.Memberlist, said Condition) {
	for {
		select {
		case <-r.amended:
		case <-time.After(strainInterval):
		case <-ctx.Done():
			return
		}
		if now := r.condition(); now != said {
			said = now
			_ = list.UpdateNode(updateTimeout) // it goes out even if that takes longer
		}
	}
}
