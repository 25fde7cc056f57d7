package raftfsm

import (
	"fmt"
	"slices"
	"testing"

	"lintel/pipeline"
)

// BenchmarkImport takes tenants from their lines to complete, on one ring. Its figures are for each tenant.
func BenchmarkImport(b *testing.B) {
	f := openFixture(b, b.TempDir(), b.Cleanup)
	var part []Proposal
	for i := range b.N {
		p := proposal(fmt.Sprint("tenant-", i), fmt.Sprintf("www.tenant-%d.example.com", i))
		p.Digest = fmt.Sprintf("%064d", i)
		if part = append(part, p); len(part) == sweepSize || i == b.N-1 {
			f.do(Command{Stage: &Change{Rollout: "import", Staged: i + 1 - len(part), Proposals: part}})
			part = nil
		}
	}
	f.do(Command{Change: &Change{Rollout: "import", Staged: b.N}})
	for _, action := range []pipeline.Action{pipeline.Advance, pipeline.Finish} {
		f.sweepAll()
		f.decide("import", action)
	}
	f.sweepAll()
	expect(b, "targets", see(f, func(v View) int { return len(slices.Collect(v.Feed(Cursor{}, wave))) }), b.N)
}
