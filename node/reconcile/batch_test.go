package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"

	"lintel/pipeline"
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

// subject is a change of one tenant or shared thing.
func subject(rollout, name string, uses ...string) raftfsm.Command {
	return raftfsm.Command{Change: &raftfsm.Change{Rollout: rollout, Proposals: []raftfsm.Proposal{
		{Tenant: name, Content: raftfsm.Content{Digest: rollout, Uses: uses}, Document: []byte("{}")},
	}}}
}

// follower goes through the feed as a puller does.
type follower struct {
	t *testing.T
	r *raftfsm.Replica
	batch
	order []string // of all that it was told to serve
}

func follow(t *testing.T) *follower { return &follower{t: t, r: lead(t)} }

func (f *follower) view(read func(raftfsm.View)) {
	if err := f.r.State().Read(read); err != nil {
		f.t.Fatal(err)
	}
}

// commit also carries out the sweeps that the command begins.
func (f *follower) commit(c raftfsm.Command) uint64 {
	index := commit(f.t, f.r, c)
	for {
		var sweeping []string
		if f.view(func(v raftfsm.View) { sweeping = v.Sweeping() }); len(sweeping) == 0 {
			return index
		}
		commit(f.t, f.r, raftfsm.Command{Sweep: sweeping[0]})
	}
}

// decide takes a rollout a step further.
func (f *follower) decide(id string, action pipeline.Action) {
	var rollout pipeline.Rollout
	f.view(func(v raftfsm.View) { rollout, _ = v.Rollout(id) })
	f.commit(raftfsm.Command{Decisions: []pipeline.Decision{
		{Rollout: id, Action: action, Step: rollout.Step},
	}})
}

func (f *follower) complete(c raftfsm.Command) {
	f.commit(c)
	f.decide(c.Change.Rollout, pipeline.Advance)
	f.decide(c.Change.Rollout, pipeline.Finish)
}

func (f *follower) next() (served []string) {
	f.view(func(v raftfsm.View) { f.batch = nextBatch(v, "self", f.place) })
	for _, change := range slices.Concat(f.serve[:]...) {
		served = append(served, change.Tenant)
	}
	f.order = append(f.order, served...)
	return served
}

func (f *follower) finish() {
	for f.next(); !f.last; {
		f.next()
	}
}

func TestNothingSmallWaitsForAnImport(t *testing.T) {
	const size = 8 * batchTenants
	f := follow(t)
	f.commit(tenants("import", size))
	f.decide("import", pipeline.Advance)
	var advanced uint64
	f.view(func(v raftfsm.View) { advanced = v.Tenant("import00000").Touched.Index })
	changed := f.commit(tenants("small", 1))
	f.decide("small", pipeline.Advance)

	served := f.next()
	if !slices.Contains(served, "small00000") || f.handled < changed || len(served) > 1+longRun {
		t.Errorf("the first batch has %d tenants, and has handled %d of %d", len(served), f.handled, changed)
	}
	if !slices.Equal(f.behind(), []string{"import"}) || f.finished() != advanced-1 || f.last {
		t.Errorf("behind on %v, finished to %d, last %v; want the import at %d unfinished", f.behind(), f.finished(), f.last, advanced)
	}

	const failed = "import07000"
	f.commit(raftfsm.Command{Decisions: []pipeline.Decision{
		{Rollout: "import", Action: pipeline.Revert, Failures: []pipeline.Failure{{Tenant: failed, Revision: 1}}},
	}})
	if !slices.Contains(append(f.next(), f.next()...), failed) {
		t.Error("the rollback of one member waits for the others")
	}
	f.finish()
	came := len(f.order)
	slices.Sort(f.order)
	if distinct := len(slices.Compact(f.order)); came != size+1 || distinct != came || f.finished() != f.applied {
		t.Errorf("%d tenants came in %d changes, and it has finished to %d of %d", distinct, came, f.finished(), f.applied)
	}
}

func TestANewTenantIsOnlyTastedBeforeTheCanary(t *testing.T) {
	f := follow(t)
	f.commit(tenants("new", 3))
	if served := f.next(); len(served) != 0 || len(f.taste) != 3 {
		t.Errorf("%v are served, and %d tasted", served, len(f.taste))
	}
}

func TestALongBacklogOfSmallChangesIsPutAside(t *testing.T) {
	const rollouts, size = 30, longRun
	f := follow(t)
	for i := range rollouts {
		f.complete(tenants(fmt.Sprintf("old%02d-", i), size))
	}
	var writers sync.WaitGroup
	for range 50 {
		writers.Go(func() {
			for range longBacklog / 50 {
				if _, err := f.r.Propose(t.Context(), raftfsm.Command{Sweep: "none"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	f.commit(tenants("running", 1))
	f.decide("running", pipeline.Advance)

	if served := append(f.next(), f.next()...); !slices.Contains(served, "running00000") || f.handled != f.applied || f.last {
		t.Errorf("the running rollout waits for the backlog: handled %d of %d", f.handled, f.applied)
	}
	f.finish()
	slices.Sort(f.order)
	if got := len(slices.Compact(f.order)); got != rollouts*size+1 {
		t.Errorf("%d tenants came", got)
	}
}

func TestSharedThingsComeBeforeTheirUsers(t *testing.T) {
	f := follow(t)
	f.complete(subject("a", "certificates/wild"))
	f.complete(subject("b", "profiles/saas", "certificates/wild"))
	f.complete(subject("c", "shop", "profiles/saas"))
	for i := range 2 * batchTenants / longRun {
		f.complete(tenants(fmt.Sprintf("filler%02d-", i), longRun))
	}
	f.complete(subject("d", "profiles/saas", "certificates/wild"))
	f.complete(subject("e", "certificates/wild"))

	if got := f.next()[:3]; !slices.Equal(got, []string{"certificates/wild", "profiles/saas", "shop"}) {
		t.Errorf("a new node begins with %v", got)
	}
	f.finish()
	f.complete(subject("f", "shop", "profiles/saas"))
	if got := f.next(); !slices.Equal(got, []string{"shop"}) {
		t.Errorf("a node that has all else is given %v", got)
	}
}

func TestADeletedSharedThingGoesAfterItsLastUser(t *testing.T) {
	const profile = "profiles/saas"
	f := follow(t)
	f.complete(subject("a", profile))
	using := tenants("user", 3*batchTenants)
	leaving := tenants("user", 3*batchTenants)
	leaving.Change.Rollout = "leaving"
	for i := range using.Change.Proposals {
		using.Change.Proposals[i].Content = raftfsm.Content{Digest: "using", Uses: []string{profile}}
	}
	f.complete(using)
	f.finish()

	f.complete(leaving)
	f.complete(raftfsm.Command{Change: &raftfsm.Change{Rollout: "deletion", Proposals: []raftfsm.Proposal{
		{Tenant: profile, Content: raftfsm.Content{Deleted: true}},
	}}})
	f.order = nil
	if f.next(); !slices.Contains(f.behind(), "deletion") {
		t.Errorf("it is behind on %v alone", f.behind())
	}
	f.finish()
	if at := slices.Index(f.order, profile); at != 3*batchTenants {
		t.Errorf("the deletion is change %d of %d", at, len(f.order))
	}
}
