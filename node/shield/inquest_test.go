package shield

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/proxy/shard"
)

func TestBackgroundCulpritsAreConvictedAndNobodyElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCourt(rapid.IntRange(1, 200).Draw(t, "tenants"), Settled)
		guilty := rapid.SliceOfNDistinct(rapid.SampledFrom(c.names), 1, min(3, len(c.names)), rapid.ID).Draw(t, "guilty")
		slices.Sort(guilty)
		for !slices.Equal(c.convicts(), guilty) || len(c.cases) > len(guilty) {
			if c.now.Sub(epoch()) > time.Minute {
				t.Fatalf("after a minute, %v are convicted, of %d inside", c.convicts(), len(c.cases))
			}
			c.pass(2 * time.Second)
			var dying []int
			for _, tenant := range guilty {
				dying = append(dying, c.workersOf(tenant)...)
			}
			slices.Sort(dying)
			var failures []Failure
			for _, worker := range slices.Compact(dying) {
				failures = append(failures, c.failure(worker))
			}
			for _, f := range failures {
				c.weigh(f)
			}
			for _, inside := range c.Cases() {
				if inside.Convicted != (shard.WardOf(inside.Seat) == shard.Convicts) || inside.Convicted && (!slices.Contains(guilty, inside.Tenant) || len(c.in(inside.Seat)) > 1) {
					t.Fatalf("%+v", inside)
				}
			}
		}
	})
}

// Here every death looks like a failure, which few of those from outside do.
func TestDeathsAtRandomConvictNobody(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newCourt(200, Settled)
		for range 100 {
			c.pass(time.Duration(random.IntN(1000)) * time.Millisecond)
			var workers []int
			for worker := range ordinaryWorkers + shard.QuarantineSeats {
				if worker < ordinaryWorkers || c.Staffed(seatOf(worker)) {
					workers = append(workers, worker)
				}
			}
			f := c.failure(workers[random.IntN(len(workers))])
			if random.IntN(10) == 0 && len(f.Held) > 0 {
				f.Named, f.Running = true, []Swap{f.Held[0].Swap}
			}
			if c.weigh(f); len(c.convicts()) > 0 {
				t.Fatalf("seed %d convicts %v", seed, c.convicts())
			}
		}
		if c.pass(maxWindow); len(c.cases) > 0 {
			t.Fatalf("seed %d leaves %d inside", seed, len(c.cases))
		}
	}
}

func (c *court) expect(t *testing.T, when, tenant, want string) {
	t.Helper()
	if got := c.state(tenant); got != want {
		t.Fatalf("%s, %s is %s, want %s", when, tenant, got, want)
	}
}

func convicted(t *testing.T) *court {
	t.Helper()
	c := newCourt(20, Settled)
	c.strike("t0")
	c.expect(t, "named once", "t0", "suspected")
	c.strike("t0")
	c.expect(t, "named again, alone", "t0", "convicted")
	return c
}

func TestParoleGoesThroughSuspicionAndBacksOff(t *testing.T) {
	c := convicted(t)
	for _, term := range []time.Duration{firstTerm, 2 * firstTerm, 4 * firstTerm} {
		c.pass(term - time.Second)
		c.expect(t, "within its term", "t0", "convicted")
		c.pass(time.Second)
		c.expect(t, "after its term", "t0", "suspected")
		c.strike("t0")
	}
	c.pass(8 * firstTerm)
	c.pass(maxWindow)
	c.expect(t, "after a quiet parole", "t0", "free")
}

func TestAConvictsChangeIsTriedInQuarantine(t *testing.T) {
	c := convicted(t)
	old := c.live["t0"]
	c.live["t0"] = swapOf("t0", 2, Trial)
	c.pass(0)
	c.expect(t, "changed", "t0", "suspected")
	if c.strike("t0"); !slices.Equal(c.vetoed, []string{"t0"}) {
		t.Fatalf("vetoed %v", c.vetoed)
	}
	c.live["t0"] = old
	c.pass(0)
	c.expect(t, "swapped back", "t0", "convicted")
	c.live["t0"] = swapOf("t0", 3, Trial)
	c.pass(0)
	c.pass(paroleWindow)
	c.expect(t, "mended", "t0", "free")
}

func TestTheDocketOutlivesTheMaster(t *testing.T) {
	c, path := convicted(t), filepath.Join(t.TempDir(), "docket")
	c.Order(map[string]string{"t0": "why not", "t1": "why not", "absent": ""})
	docket, changed := c.Docket()
	check(t, docket.Save(path))
	docket, err := ReadDocket(path)
	if check(t, err); !changed {
		t.Error("the docket did not ask to be saved")
	}
	c.Inquest = NewInquest(docket)
	c.pass(0)
	c.expect(t, "after a restart", "t0", "convicted")
	c.expect(t, "after a restart", "t1", "ordered")
	c.Release("t0")
	c.pass(0)
	c.expect(t, "released", "t0", "ordered")
	c.Order(nil)
	if c.pass(0); len(c.cases) > 0 {
		t.Errorf("without orders: %v", c.Cases())
	}
}

func TestHearsayNominatesOnceAndNeverConvicts(t *testing.T) {
	c := newCourt(200, Settled)
	for i := range 5 {
		c.HearConviction("other", c.live["t0"], epoch().Add(time.Duration(i)), c.now)
	}
	c.expect(t, "convicted elsewhere", "t0", "suspected")
	c.pass(namedWindow)
	c.HearConviction("other", c.live["t0"], epoch(), c.now)
	c.expect(t, "old news", "t0", "free")

	c.weigh(c.failure(c.workersOf("t7")[0]))
	c.expect(t, "after one failure", "t7", "free")
	if purge := c.HearFailure("other", c.now, []string{"t7", "elsewhere"}, c.now); len(purge) != 1 || len(c.cases) != 1 {
		t.Errorf("to be purged: %v, of %d inside", purge, len(c.cases))
	}
	c.expect(t, "in a failure elsewhere too", "t7", "suspected")
}

func TestASoakIsNotVetoedByNameWhileWorkersFailOfSomethingElse(t *testing.T) {
	c := newCourt(200, Soaking)
	if c.strike("t0"); len(c.vetoed) != 1 {
		t.Fatalf("on a quiet node, %v are vetoed", c.vetoed)
	}
	c.weigh(c.failure(0))
	free := c.names[slices.IndexFunc(c.names, func(name string) bool { return c.state(name) == "free" })]
	if c.strike(free); len(c.vetoed) != 1 {
		t.Fatalf("%v are vetoed", c.vetoed)
	}
	c.expect(t, "named", free, "suspected")
}

func TestHowOftenASoakMustFailAloneInTheBackground(t *testing.T) {
	for killed, want := range []int{1, pointsToConvict + 1} {
		c := newCourt(1, Soaking)
		for range killed {
			c.Killed(Ordinary, c.now)
		}
		c.weigh(c.failure(c.workersOf("t0")[0]))
		c.expect(t, "after a failure in company", "t0", "suspected")
		failures := 0
		for ; len(c.vetoed) == 0 && failures < 10; failures++ {
			c.weigh(c.failure(c.workersOf("t0")[0]))
		}
		if failures != want {
			t.Errorf("after %d other deaths it took %d failures, want %d", killed, failures, want)
		}
	}
}

func TestAVerdictShortensTheWaitOfAllWhomItsFailuresNominated(t *testing.T) {
	c := newCourt(8, Soaking)
	for _, others := range [][]string{{"t1", "t2"}, {"t3", "t4"}} {
		f := Failure{Seat: Ordinary, How: "crashed", Held: []Suspect{{c.live["t0"], minWindow}}}
		for _, tenant := range others {
			f.Held = append(f.Held, Suspect{c.live[tenant], maxWindow})
		}
		c.weigh(f)
	}
	c.weigh(Failure{Seat: Ordinary, How: "crashed", Held: []Suspect{{c.live["t5"], maxWindow}}})
	for range pointsToConvict + 1 { // one more, for the death without it
		c.weigh(c.failure(c.workersOf("t0")[0]))
	}
	if !slices.Equal(c.vetoed, []string{"t0"}) {
		t.Fatalf("%v are vetoed", c.vetoed)
	}
	c.pass(WindowAfter(2 * time.Second))
	c.expect(t, "of the first failure", "t1", "free")
	c.expect(t, "of the second", "t3", "free")
	c.expect(t, "of one that is not explained", "t5", "suspected")
}

func TestTheLastOfAPartIsNotBlamedForThoseThatLeft(t *testing.T) {
	c := newCourt(2, Trial)
	c.seat(shard.Suspects, &Case{Suspect: Suspect{c.live["t0"], minWindow}}, &Case{Suspect: Suspect{c.live["t1"], minWindow}})
	c.Dismiss("t0")
	if c.weigh(c.failure(c.workersOf("t1")[0])); len(c.vetoed) > 0 {
		t.Fatal("it was vetoed in a worker that it had shared")
	}
	if c.weigh(c.failure(c.workersOf("t1")[0])); !slices.Equal(c.vetoed, []string{"t1"}) {
		t.Errorf("on its own: %v", c.vetoed)
	}
}

func TestAWindowRunsOnlyWhileAWorkerHoldsTheSuspect(t *testing.T) {
	c := newCourt(1, Settled)
	c.strike("t0")
	c.pass(time.Second)
	c.Killed(c.cases["t0"].Seat, c.now)
	c.pass(namedWindow - time.Second)
	c.expect(t, "interrupted", "t0", "suspected")
	c.Doubt(c.cases["t0"].Seat, c.now)
	c.pass(time.Second)
	c.expect(t, "in doubt", "t0", "suspected")
	c.pass(minWindow)
	c.expect(t, "tried in full", "t0", "free")
}
