package gossip

import (
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// benefitOfDoubt is how long a member that gossip has never met is only suspect.
const benefitOfDoubt = 3 * time.Second

// Status is how a node is thought to be.
type Status string

// The statuses.
const (
	Alive   Status = "alive"
	Suspect Status = "suspect" // not heard from yet, as just after a restart
	Dead    Status = "dead"
	Left    Status = "left" // stopped on purpose
)

// Gone reports whether it is no use to wait for the node.
func (s Status) Gone() bool { return s == Dead || s == Left }

// Peer is what is known of one node.
type Peer struct {
	Status    Status
	Since     time.Time
	Address   string // where it was last seen, if it has been
	Condition        // as it last said
}

// digest is what a node says of itself. memberlist allows it 512 bytes.
type digest struct {
	Name string `json:"name"`
	// Leaving tells a goodbye from a death, which memberlist's events do not.
	Leaving bool `json:"leaving,omitempty"`
	Condition
}

// roster follows memberlist's events. Unlike memberlist, it remembers the dead.
type roster struct {
	self    string
	name    string
	log     *slog.Logger
	leaving atomic.Bool
	amended chan struct{}

	mu    sync.Mutex
	peers map[string]Peer
}

func newRoster(c Config) *roster {
	self := Peer{Status: Alive, Since: time.Now(), Address: c.Advertise.String()}
	return &roster{self: c.NodeID, name: c.Name, log: c.Log, amended: make(chan struct{}, 1), peers: map[string]Peer{c.NodeID: self}}
}

// Peer returns what is known of the node with this id.
func (r *roster) Peer(id string) Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	peer, known := r.peers[id]
	switch {
	case !known:
		peer = Peer{Status: Suspect, Since: time.Now()}
	case peer.Status == Suspect && time.Since(peer.Since) > benefitOfDoubt:
		peer.Status = Dead
	}
	r.peers[id] = peer
	return peer
}

// Living returns the addresses of the other nodes that are alive, by id.
func (r *roster) Living() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	living := map[string]string{}
	for id, peer := range r.peers {
		if peer.Status == Alive && id != r.self {
			living[id] = peer.Address
		}
	}
	return living
}

func (r *roster) record(node *memberlist.Node, status Status) {
	if node.Name == r.self {
		return
	}
	var said digest
	_ = json.Unmarshal(node.Meta, &said) // a node that says nothing is still alive
	if said.Leaving {
		status = Left
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	peer := r.peers[node.Name]
	if peer.Status != status {
		peer.Status, peer.Since = status, time.Now()
		r.log.Info("a node's status changed", "node", said.Name, "status", status)
	}
	peer.Address, peer.Condition = node.Address(), said.Condition
	r.peers[node.Name] = peer
}

// The rest is memberlist's EventDelegate and Delegate.

func (r *roster) NotifyJoin(node *memberlist.Node)   { r.record(node, Alive) }
func (r *roster) NotifyUpdate(node *memberlist.Node) { r.record(node, Alive) }
func (r *roster) NotifyLeave(node *memberlist.Node)  { r.record(node, Dead) }

func (r *roster) NodeMeta(int) []byte {
	meta, _ := json.Marshal(digest{Name: r.name, Leaving: r.leaving.Load(), Condition: r.condition()})
	return meta
}

func (*roster) NotifyMsg([]byte)                {}
func (*roster) GetBroadcasts(int, int) [][]byte { return nil }
func (*roster) LocalState(bool) []byte          { return nil }
func (*roster) MergeRemoteState([]byte, bool)   {}
