package admin

import (
	"context"
	"iter"
	"net/http"

	"lintel/raftfsm"
)

const (
	// A large change is put in the log in parts of at most this much.
	partTenants = 1000
	partSize    = 1 << 20
	// A dry run stores nothing, so it holds the whole change in memory.
	maxPlanned     = 100_000
	maxPlannedSize = 256 << 20
)

// stage puts the proposals so far aside in the log, unless they are all that there will be.
// It waits only for the part before, or with last for this one too.
func (c *change) stage(last bool) error {
	if c.dryRun {
		if len(c.Proposals) > maxPlanned || sizeOf(c.Proposals) > maxPlannedSize {
			return fail(http.StatusRequestEntityTooLarge, "too_large", "a dry run takes at most %d tenants and %d MiB", maxPlanned, maxPlannedSize>>20)
		}
		return nil
	}
	if err := c.awaitStaged(); err != nil || len(c.Proposals) == 0 || (last && c.Staged == 0) {
		return err
	}
	part, staging := raftfsm.Change{Rollout: c.Rollout, Proposals: c.Proposals, Staged: c.Staged, Partial: c.Partial}, make(chan error, 1)
	c.Staged, c.Proposals, c.staging = c.Staged+len(c.Proposals), nil, staging
	go func() {
		result, err := c.api.propose(c.r, raftfsm.Command{Stage: &part})
		if err == nil && result.Refused {
			err = refused(result.Rejections)
		}
		c.rejectedInStaging = result.Rejections
		staging <- err
	}()
	if last {
		return c.awaitStaged()
	}
	return nil
}

func (c *change) awaitStaged() error {
	staging := c.staging
	if c.staging = nil; staging == nil {
		return nil
	}
	return <-staging
}

func sizeOf(proposals []raftfsm.Proposal) (size int) {
	for _, p := range proposals {
		size += len(p.Document)
	}
	return size
}

// discard frees the staged parts. If it cannot, they expire.
func (c *change) discard() {
	if _ = c.awaitStaged(); c.Staged > 0 {
		_, _ = c.api.Cluster.Propose(context.WithoutCancel(c.r.Context()), raftfsm.Command{Discard: c.Rollout})
	}
}

// listing yields revisions in the order of their tenants' names, after the one given.
type listing func(v raftfsm.View, after string) iter.Seq2[string, raftfsm.Revision]

// proposeAll adds a proposal for all that list yields, staging each part that fills.
func (c *change) proposeAll(list listing, propose func(raftfsm.View, string, raftfsm.Revision) raftfsm.Proposal) error {
	for after := ""; ; {
		full := false
		err := c.api.Cluster.State.Read(func(v raftfsm.View) {
			size, taken := 0, 0
			for name, revision := range list(v, after) {
				proposal := propose(v, name, revision)
				c.Proposals, after = append(c.Proposals, proposal), name
				size, taken = size+len(proposal.Document), taken+1
				if full = size >= partSize || taken == partTenants; full {
					return
				}
			}
		})
		if err != nil || !full {
			return err
		}
		if err := c.stage(false); err != nil {
			return err
		}
	}
}
