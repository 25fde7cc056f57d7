package raftfsm

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// fatal is the part of testing.T that rapid.T has too.
type fatal interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a State that is handed its entries directly.
type fixture struct {
	*State
	t   fatal
	log []*raft.Log
	now time.Time
}

func newFixture(t *testing.T) *fixture { return openFixture(t, t.TempDir(), t.Cleanup) }

func openFixture(t fatal, dir string, cleanup func(func())) *fixture {
	state, err := openState(filepath.Join(dir, stateFile))
	if err != nil {
		t.Fatalf("%v", err)
	}
	state.db.NoSync = true
	cleanup(func() { _ = state.close() })
	return &fixture{State: state, t: t, now: time.Unix(1e9, 0).UTC()}
}

func (f *fixture) do(c Command) Result {
	f.t.Helper()
	c.Time = f.now
	data, err := c.encode()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
	entry := &raft.Log{Index: uint64(len(f.log) + 1), Type: raft.LogCommand, Data: data}
	f.log = append(f.log, entry)
	result := f.applyAll([]*raft.Log{entry})[0]
	if err := f.Err(); err != nil {
		f.t.Fatalf("%v", err)
	}
	return result
}

func see[T any](f *fixture, read func(View) T) (result T) {
	f.t.Helper()
	if err := f.Read(func(v View) { result = read(v) }); err != nil {
		f.t.Fatalf("%v", err)
	}
	return result
}

func proposal(tenant string, hosts ...string) Proposal {
	document := strings.Join(hosts, " ")
	return Proposal{Tenant: tenant, Content: Content{Digest: "of " + document, Hosts: hosts}, Document: []byte(document)}
}

func deletion(tenant string) Proposal {
	return Proposal{Tenant: tenant, Content: Content{Deleted: true}}
}

func (f *fixture) change(proposals ...Proposal) Result {
	f.t.Helper()
	return f.do(Command{Change: &Change{Rollout: fmt.Sprint("r", len(f.log)+1), Proposals: proposals}})
}

// importAll stages each proposal as a part of its own, and commits them.
func (f *fixture) importAll(proposals ...Proposal) Result {
	f.t.Helper()
	id := fmt.Sprint("i", len(f.log)+1)
	for i, p := range proposals {
		p.Line = i + 1
		f.do(Command{Stage: &Change{Rollout: id, Staged: i, Proposals: []Proposal{p}}})
	}
	return f.do(Command{Change: &Change{Rollout: id, Staged: len(proposals)}})
}

func (f *fixture) sweepOnce() (swept bool) {
	ids := see(f, View.Sweeping)
	if len(ids) > 0 {
		f.do(Command{Sweep: ids[0]})
	}
	return len(ids) > 0
}

func (f *fixture) sweepAll() {
	for f.sweepOnce() {
	}
}

func (f *fixture) rollout(id string) pipeline.Rollout {
	return see(f, func(v View) pipeline.Rollout { r, _ := v.Rollout(id); return r })
}

func (f *fixture) decide(id string, action pipeline.Action, failed ...string) {
	f.t.Helper()
	d := pipeline.Decision{Rollout: id, Step: f.rollout(id).Step, Action: action}
	for _, tenant := range failed {
		d.Failures = append(d.Failures, pipeline.Failure{Tenant: tenant, Revision: f.revisionIn(id, tenant), Reason: "it broke"})
	}
	f.do(Command{Decisions: []pipeline.Decision{d}})
}

func (f *fixture) revisionIn(rollout, tenant string) uint64 {
	for _, revision := range see(f, func(v View) []Revision { return v.Revisions(tenant) }) {
		if revision.Rollout == rollout {
			return revision.Number
		}
	}
	return 0
}

// ship takes proposals all the way, and returns their rollout.
func (f *fixture) ship(proposals ...Proposal) string {
	f.t.Helper()
	result := f.change(proposals...)
	if !result.Changed {
		f.t.Fatalf("nothing to ship: %+v", result)
	}
	f.decide(result.Rollout, pipeline.Advance)
	f.decide(result.Rollout, pipeline.Finish)
	return result.Rollout
}

// serves returns the documents that a ring should serve, by tenant.
func (f *fixture) serves(r ring.Ring) string {
	return see(f, func(v View) string {
		var all []string
		for target := range v.Feed(Cursor{}, r) {
			if target.Serve.Exists() {
				all = append(all, fmt.Sprintf("%s=%s", target.Tenant, v.Document(target.Tenant, target.Serve.Number)))
			}
		}
		slices.Sort(all)
		return strings.Join(all, ", ")
	})
}

func (b blobs) count(t *txn) (n int) {
	for range b.scan(t, nil, nil) {
		n++
	}
	return n
}

func expect[T comparable](t fatal, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r Result) code() Code {
	if len(r.Rejections) == 0 {
		return ""
	}
	return r.Rejections[0].Code
}
