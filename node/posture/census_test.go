package posture

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/raftfsm"
)

// shelf is a state in which everything is in use, but for names that begin with "idle".
type shelf struct {
	wanted    map[string]raftfsm.Content
	issuances []raftfsm.Issuance
	// before is called ahead of each subject.
	before func(name string)
}

func (s shelf) Subjects() iter.Seq2[string, raftfsm.Revision] {
	return func(yield func(string, raftfsm.Revision) bool) {
		for _, name := range slices.Sorted(maps.Keys(s.wanted)) {
			if s.before != nil {
				s.before(name)
			}
			if !yield(name, s.Wanted(name)) {
				return
			}
		}
	}
}

func (s shelf) Wanted(name string) raftfsm.Revision {
	return raftfsm.Revision{Number: 1, Content: s.wanted[name]}
}
func (s shelf) TenantCount() int                      { return len(s.wanted) }
func (s shelf) UsesACME(r raftfsm.Revision) bool      { return r.ACME == "true" }
func (s shelf) WantsCertificate(host string) bool     { return !strings.HasPrefix(host, "idle") }
func (s shelf) Issuances() iter.Seq[raftfsm.Issuance] { return slices.Values(s.issuances) }

func (s shelf) UserCount(name string) int {
	if strings.Contains(name, "/idle") {
		return 0
	}
	return 1
}

func (s shelf) Issuance(host string) (raftfsm.Issuance, bool) {
	if i := slices.IndexFunc(s.issuances, func(i raftfsm.Issuance) bool { return i.Host == host }); i >= 0 {
		return s.issuances[i], true
	}
	return raftfsm.Issuance{}, false
}

func (s shelf) IssuanceCounts() map[raftfsm.IssuanceState]int {
	counts := map[raftfsm.IssuanceState]int{}
	for _, i := range s.issuances {
		counts[i.State]++
	}
	return counts
}

func expectTally(t *testing.T, got Tally, describe func(Finding) string, want string) {
	t.Helper()
	if got.list(describe) != want {
		t.Errorf("got %q, want %q", got.list(describe), want)
	}
}

func TestACensusSeesTenantsThroughTheirProfiles(t *testing.T) {
	uses := []string{"certificates/c", "profiles/p"}
	c := takeCensus(t.Context(), shelf{wanted: map[string]raftfsm.Content{
		"profiles/p": {Outline: "0 default=1"},
		"blocks/b":   {},
		"deleted":    {Deleted: true},
		"heir":       {Outline: "0", Uses: uses, Regions: []string{"eu"}},
		"mended":     {Outline: "0 default=2p", Uses: uses, Regions: []string{"eu", "us"}},
		"old":        {},
		"probed":     {Outline: "0 default=-1p", Uses: uses, Regions: []string{"eu"}},
		"twice":      {Outline: "0 a=1 b=0"},
	}}, today)
	holder := func(f Finding) string { return f.Name + ":" + f.Group + "@" + f.Holder }
	expectTally(t, c.SingleOrigin, holder, "heir:default@profiles/p, probed:default@profiles/p, twice:a@twice")
	expectTally(t, c.Unprobed, groupOf, "heir (default), twice (a), twice (b)")
	expectTally(t, c.Unknown, nameOf, "old")
	if c.Read != 5 || c.Groups != 5 || c.Cut || len(c.Placements) != 2 {
		t.Fatalf("got %+v", c)
	}
	expectTally(t, c.Placements[0].Tally, nameOf, "heir, probed")
	expectTally(t, c.Placements[1].Tally, nameOf, "mended")
}

func TestACensusFindsTheCertificatesThatNeedHelp(t *testing.T) {
	in := func(days int) time.Time { return today.Add(time.Duration(days) * day) }
	until := func(days int) string { return fmt.Sprint(in(days).Unix()) }
	c := takeCensus(t.Context(), shelf{
		wanted: map[string]raftfsm.Content{
			"far":               {Outline: until(15)},
			"near":              {Outline: until(13)},
			"replaced":          {Outline: until(-1), ACME: "true", Hosts: []string{"brief"}},
			"half-replaced":     {Outline: until(2), ACME: "true", Hosts: []string{"brief", "*.wild"}},
			"certificates/wild": {Outline: until(-3)},
			"certificates/idle": {Outline: until(-3)},
			"issued/brief":      {Outline: until(3)},
			"issued/late":       {Outline: until(9)},
			"issued/idle":       {Outline: until(1)},
		},
		issuances: []raftfsm.Issuance{
			{Host: "brief", State: raftfsm.Issued, Held: raftfsm.Lease{RenewAt: in(1), NotAfter: in(3)}},
			{Host: "late", State: raftfsm.Failed, Held: raftfsm.Lease{RenewAt: in(-21), NotAfter: in(9)}},
		},
	}, today)
	expectTally(t, c.Expiring, nameOf, "certificates/wild, half-replaced, issued/late, near")
	expectTally(t, c.FailingOrders, nameOf, "issued/late")
}

func TestACensusKeepsAFewNamesAndSaysHowFarItGot(t *testing.T) {
	ctx, expire := context.WithCancel(t.Context())
	defer expire()
	s := shelf{wanted: map[string]raftfsm.Content{}, before: func(name string) {
		if name == "t1500" {
			expire()
		}
	}}
	for i := range 2000 {
		s.wanted[fmt.Sprintf("t%04d", i)] = raftfsm.Content{Outline: "0 default=1", Regions: []string{fmt.Sprint(i)}}
	}
	c := takeCensus(ctx, s, today)
	expectTally(t, c.SingleOrigin, nameOf, "t0000, t0001, t0002, t0003, t0004 and 1495 more")
	if !c.Cut || c.Read != 1500 || c.Total != 2000 || len(c.SingleOrigin.First) != maxNamed || len(c.Placements) != maxPlacements || !c.TooManyPlacements {
		t.Errorf("cut %v at %d of %d, with %d names and %d placements", c.Cut, c.Read, c.Total, len(c.SingleOrigin.First), len(c.Placements))
	}
}

func TestLoadIsMeasuredOrRefused(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for ctx.Err() == nil {
			_ = time.Now()
		}
	}()
	const noProcess = 1 << 30
	missing := make(chan error)
	go func() {
		_, err := measureLoad(ctx, []master.Process{{Role: rundir.Worker, PID: noProcess}})
		missing <- err
	}()
	if load, err := measureLoad(ctx, []master.Process{{Role: rundir.Worker, PID: os.Getpid()}}); err != nil || load <= 0 || load > 2 {
		t.Errorf("one busy thread is a load of %v, %v", load, err)
	}
	if <-missing == nil {
		t.Error("a worker that cannot be seen passed for idle")
	}
}
