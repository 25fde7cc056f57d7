package master

import (
	"context"
	"time"

	"lintel/node/ipc"
)

const (
	callCases   ipc.Method[ipc.None, []Case]  = "cases"
	callCrashes ipc.Method[ipc.None, []Crash] = "crashes"
	callConfine ipc.Method[[]Order, ipc.None] = "confine"
	callRelease ipc.Method[string, ipc.None]  = "release"
	callHear    ipc.Method[Hearsay, ipc.None] = "hear"
)

// Case is a tenant in quarantine on this node.
type Case struct {
	Tenant            string
	Revision          uint64
	Convicted, ByHand bool
	Reason            string // a clause
	Since             time.Time
	Until             time.Time // its parole; zero if none is due
	Worker            int       // the index of its quarantine worker
	Evidence          []Crash
}

// Crash is what a worker left behind when it failed by itself.
type Crash struct {
	At      time.Time
	Role    string
	Index   int
	Cause   string
	Running []string // the tenants that it was running code for
	// Held is the tenants that it had loaded, the latest first. It is cut short if HeldCount is more.
	Held      []string
	HeldCount int
}

// Order is an operator's, to keep a tenant in quarantine.
type Order struct {
	Tenant string
	Reason string
}

// Hearsay is what another node has seen.
type Hearsay struct {
	Node    string
	Cases   []Case
	Crashes []Crash
}

// Cases lists the tenants in quarantine, with their evidence.
func (c *Client) Cases(ctx context.Context) ([]Case, error) {
	return call(ctx, c, callCases, ipc.None{})
}

// Crashes lists the last hundred failures of workers, the oldest first.
func (c *Client) Crashes(ctx context.Context) ([]Crash, error) {
	return call(ctx, c, callCrashes, ipc.None{})
}

// Confine names all the operators' standing orders. They are kept across restarts.
func (c *Client) Confine(ctx context.Context, orders []Order) error {
	_, err := call(ctx, c, callConfine, orders)
	return err
}

// Release ends a tenant's suspicion or conviction, and forgets its back-off. An Order stands.
func (c *Client) Release(ctx context.Context, tenant string) error {
	_, err := call(ctx, c, callRelease, tenant)
	return err
}

// Hear passes on another node's word, which nominates and never convicts. It may be repeated.
func (c *Client) Hear(ctx context.Context, h Hearsay) error {
	_, err := call(ctx, c, callHear, h)
	return err
}
