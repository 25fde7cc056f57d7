package master_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"lintel/cache/warm"
	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/node/taster"
)

// faulty admits a revision of a tenant that crashes its worker.
func (s *site) faulty(tenant string, revision uint64, when string) master.Change {
	s.t.Helper()
	document := fmt.Appendf(nil, `{"hosts": ["%s.test"], "origins": [%q], "fault": {"kind": "crash", %s}}`, tenant, origin(s.t, "bad"), when)
	verdict := must(s.Taste(s.ctx, []taster.Sample{{Name: tenant, Document: document}}))(s.t)[0]
	if len(verdict.Errors) > 0 {
		s.t.Fatal(verdict.Errors)
	}
	return master.Change{Tenant: tenant, Revision: revision, Digest: verdict.Digest, Document: verdict.Document}
}

func TestWarmingCausesNoCrashLoop(t *testing.T) {
	s := newSite(t)
	s.config.AllowFaults, s.config.Workers = true, 2
	list := warm.New(warm.Size)
	for i, tenant := range []string{"lethal", "lethal", "innocent"} {
		list.Saw(tenant, time.Duration(i)*time.Second)
	}
	s.attach()
	innocent := s.trials(1, origin(t, "ok"), "innocent")[0]
	innocent.Trial = false
	s.apply([]master.Change{s.faulty("lethal", 1, `"when": "load"`), innocent})
	must(0, s.Stop(s.ctx))(t)
	must(0, list.Snapshot(time.Minute).Save(rundir.WarmListOf(s.config.DataDir)))(t)

	for _, wantDeaths := range []int{1, 0} { // the second start remembers
		s.attach().seen = master.Observation{}
		eventually(t, "the innocent tenant is warm", func() bool { return s.placement("innocent").Loaded })
		if deaths := s.observe().Deaths; len(deaths) != wantDeaths {
			t.Errorf("deaths: %+v, want %d", deaths, wantDeaths)
		}
		must(0, s.Stop(s.ctx))(t)
	}
}

func TestALateMemberOfABigSetGoesBackUnderANewMaster(t *testing.T) {
	s := newSite(t)
	s.config.AllowFaults = true
	good := s.attach().trials(1, origin(t, "good"), "last")
	good[0].Trial = false
	s.apply(good)
	names := make([]string, 9000) // more than the master lists
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	bad := s.faulty("last", 2, `"when": "request"`)
	bad.Trial = true
	s.apply(append(s.trials(1, origin(t, "ok"), names...), bad))
	s.expect("last", "bad")
	s.replace(rundir.Master, 0, syscall.SIGKILL)
	eventually(t, "the workers are adopted", func() bool { return len(s.status().Processes) >= workers+2 })

	if _, err := s.getPath("last", "/fault"); err == nil {
		t.Fatal("the fault did not fire")
	}
	eventually(t, "it is vetoed", func() bool { return len(must(s.Observe(s.ctx))(t).Vetoes) == 1 })
	eventually(t, "it has gone back", func() bool { got, _ := s.get("last"); return got == "good" })
}
