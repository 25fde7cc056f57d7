package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"testing"

	"lintel/node/master"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

type alone struct{ net.Listener }

func (alone) DialNode(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported }

// lead returns the leader of a cluster of one node, "self", which is its canary.
func lead(t *testing.T) *raftfsm.Replica {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r, err := raftfsm.Open(raftfsm.Config{Dir: t.TempDir(), NodeID: "self", Network: alone{listener}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	if err := r.Found(); err != nil {
		t.Fatal(err)
	}
	for leader, changed := r.Leader(); leader == ""; leader, changed = r.Leader() {
		<-changed
	}
	commit(t, r, raftfsm.Command{Enrol: &raftfsm.Enrolment{Node: raftfsm.Node{ID: "self"}}})
	commit(t, r, raftfsm.Command{Rings: map[string]ring.Ring{"self": ring.Canary}})
	return r
}

func commit(t *testing.T, r *raftfsm.Replica, c raftfsm.Command) uint64 {
	result, err := r.Propose(t.Context(), c)
	if err != nil || result.Refused {
		t.Fatal(result, err)
	}
	return result.Index
}

func tenants(rollout string, count int) raftfsm.Command {
	change := &raftfsm.Change{Rollout: rollout}
	for i := range count {
		change.Proposals = append(change.Proposals, raftfsm.Proposal{
			Tenant: fmt.Sprintf("%s%05d", rollout, i), Content: raftfsm.Content{Digest: "d"}, Document: []byte("{}"),
		})
	}
	return raftfsm.Command{Change: change}
}

func TestASmallChangeDoesNotWaitForAnImport(t *testing.T) {
	const size = 4 * batchTenants
	r := lead(t)
	var b batch
	seen := map[string]int{}
	next := func() {
		if err := r.State().Read(func(v raftfsm.View) { b = nextBatch(v, "self", b.place) }); err != nil {
			t.Fatal(err)
		}
		for _, change := range b.serve {
			seen[change.Tenant]++
		}
	}
	imported := commit(t, r, tenants("import", size))
	next()
	changed := commit(t, r, tenants("small", 1))
	next()

	if !slices.ContainsFunc(b.taste, func(c master.Change) bool { return c.Tenant == "small00000" }) || b.handled < changed {
		t.Errorf("the next batch lacks the small change, and has handled %d of %d", b.handled, changed)
	}
	if !slices.Equal(b.behind(), []string{"import"}) || b.finished() != imported-1 || b.last {
		t.Errorf("behind on %v, finished to %d, last %v; want the import at %d unfinished", b.behind(), b.finished(), b.last, imported)
	}
	for !b.last {
		next()
	}
	for name, times := range seen {
		if times != 1 {
			t.Errorf("%s came %d times", name, times)
		}
	}
	if len(seen) != size+1 || b.finished() < changed {
		t.Errorf("%d tenants came, and it has finished to %d", len(seen), b.finished())
	}
}
