package cluster

import (
	"context"
	"net/http"

	"lintel/node/master"
	"lintel/proxy/signature"
)

// The calls in this file need no quorum.
const (
	bulletinCall call[Bulletin, nothing]    = "/v1/quarantine/bulletin"
	dossierCall  call[string, Dossier]      = "/v1/quarantine/dossier"
	enforceCall  call[Enforcement, nothing] = "/v1/quarantine/enforce"
	passCall     call[Milestone, nothing]   = "/v1/quarantine/pass"
)

// Bulletin is a node's cases, without their evidence, and its crashes since its last bulletin.
type Bulletin struct {
	Node    string // its id
	Cases   []master.Case
	More    bool // it has cases besides
	Crashes []master.Crash
}

// Dossier is all that a node has on one tenant, or on all.
type Dossier struct {
	Cases      []master.Case
	Signatures []signature.Signature
	Crashes    []master.Crash // none, if it is on one tenant
}

// Enforcement asks a node to act on the operators' orders as of a log index, and to release a tenant if one is named.
type Enforcement struct {
	Index   uint64
	Release string
}

// Milestone is a rollout as it stood at a log index.
type Milestone struct {
	Rollout string
	Index   uint64
}

// Liaison answers other nodes' calls about quarantine.
type Liaison interface {
	Hear(context.Context, Bulletin) error
	Dossier(ctx context.Context, tenant string) (Dossier, error)
	Enforce(context.Context, Enforcement) error
	Pass(context.Context, Milestone) error
}

// SetLiaison must be called before Run.
func (c *Cluster) SetLiaison(l Liaison) { c.liaison = l }

func (c *Cluster) routeQuarantine(mux *http.ServeMux) {
	bulletinCall.handle(mux, func(ctx context.Context, b Bulletin) (nothing, error) { return nothing{}, c.liaison.Hear(ctx, b) })
	dossierCall.handle(mux, c.liaison.Dossier)
	passCall.handle(mux, func(ctx context.Context, m Milestone) (nothing, error) { return nothing{}, c.liaison.Pass(ctx, m) })
	enforceCall.handle(mux, func(ctx context.Context, e Enforcement) (nothing, error) {
		if err := c.reach(ctx, e.Index); err != nil {
			return nothing{}, err
		}
		return nothing{}, c.liaison.Enforce(ctx, e)
	})
}

// Tell sends a bulletin to the node with this id.
func (c *Cluster) Tell(ctx context.Context, node string, b Bulletin) error {
	_, err := bulletinCall.send(ctx, c, node, b)
	return err
}

// Dossier asks the node with this id about a tenant, or about all if none is named.
func (c *Cluster) Dossier(ctx context.Context, node, tenant string) (Dossier, error) {
	return dossierCall.send(ctx, c, node, tenant)
}

// Pass returns once the master of the node with this id has come to m.
func (c *Cluster) Pass(ctx context.Context, node string, m Milestone) error {
	_, err := passCall.send(ctx, c, node, m)
	return err
}

// Enforce returns once the node with this id has carried e out.
func (c *Cluster) Enforce(ctx context.Context, node string, e Enforcement) error {
	_, err := enforceCall.send(ctx, c, node, e)
	return err
}
