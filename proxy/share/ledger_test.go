package share

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

const (
	heavy uint64 = iota + 1
	light
)

type unmoved struct{}

func (unmoved) Evict(Cause)  {}
func (unmoved) Close() error { return nil }

// bench drives a ledger by a clock of its own.
type bench struct {
	*ledger
	scheduler *Scheduler
	now       time.Time
}

func newBench(arrivals, connections, requests, memory int) *bench {
	s := New(Config{Bounds: Bounds{Room: [Time]int{arrivals, connections, requests, memory}}, Closed: func(Cause) {}})
	b := &bench{ledger: &s.ledger, scheduler: s, now: time.Unix(1e9, 0)}
	b.pass(0)
	return b
}

func (b *bench) pass(d time.Duration) {
	b.now = b.now.Add(d)
	b.advance(b.now)
}

func (b *bench) ask(key uint64, seat *Seat) *Turn {
	t := &Turn{}
	b.begin(t, key, Need{Holder: unmoved{}, Seat: seat, Cost: RequestCost, Slots: 1, Memory: 1}, b.now)
	return t
}

func (b *bench) seat(key uint64) *Seat {
	s := b.scheduler.Arrive(unmoved{})
	s.Name(key)
	s.Settle()
	return s
}

func state(t *Turn) string {
	switch {
	case t.waiter != nil:
		return "waits"
	case t.evicted:
		return "evicted for " + Causes[t.cause]
	case t.shed:
		return "shed for " + Causes[t.cause]
	}
	return "runs"
}

func want(t *testing.T, turn *Turn, wanted string) {
	t.Helper()
	if got := state(turn); got != wanted {
		t.Fatalf("got a turn that %s, want one that %s", got, wanted)
	}
}

func TestOneTenantMayFillARoomAndThenGivesWay(t *testing.T) {
	b := newBench(9, 9, 3, 99)
	oldest, second, third := b.ask(heavy, nil), b.ask(heavy, nil), b.ask(heavy, nil)
	want(t, third, "runs")
	next, last := b.ask(heavy, nil), b.ask(heavy, nil)
	want(t, next, "waits")

	want(t, b.ask(light, nil), "runs")
	want(t, oldest, "evicted for requests")
	want(t, b.ask(light, nil), "waits") // it would be the heavier
	b.end(second)
	b.pass(turnInterval)
	want(t, next, "runs")
	want(t, last, "waits")
	b.pass(maxWait)
	want(t, last, "shed for requests")
}

func TestMemoryIsTakenFromTheHeaviest(t *testing.T) {
	b := newBench(9, 9, 9, 10)
	first, second := b.ask(heavy, nil), b.ask(heavy, nil)
	second.hold(8)
	want(t, b.ask(heavy, nil), "shed for memory")
	want(t, b.ask(light, nil), "runs")
	want(t, first, "evicted for memory")
	second.hold(1)
	want(t, second, "evicted for memory")
}

func TestTheIdlestConnectionOfTheHeaviestIsClosed(t *testing.T) {
	b := newBench(9, 5, 9, 99)
	others, busy, used, idlest := b.seat(light), b.seat(heavy), b.seat(heavy), b.seat(heavy)
	b.ask(heavy, busy)
	b.end(b.ask(heavy, used))
	newest := b.seat(heavy)
	b.seat(light)
	for _, s := range []*Seat{others, busy, used, newest, idlest} {
		if closed := s.account == nil; closed != (s == idlest) {
			t.Fatalf("closed: %v, idlest: %v", closed, s == idlest)
		}
	}
}

func TestATenantsNewConnectionCostsItNoBusyOne(t *testing.T) {
	b := newBench(9, 1, 9, 99)
	busy := b.scheduler.Arrive(unmoved{})
	b.ask(heavy, busy)
	late := b.ask(heavy, b.seat(heavy))
	b.pass(turnInterval)
	if want(t, late, "shed for connections"); busy.account == nil {
		t.Fatal("the busy connection was closed")
	}
}

func TestAFloodGetsItsAllowanceAndDelaysNobody(t *testing.T) {
	const allowance, seconds = 50 * time.Millisecond, 20
	for _, c := range []struct {
		clients int
		shed    bool
	}{{10, false}, {1000, false}, {5000, true}} {
		b := newBench(9, 9, 1<<20, 1<<20)
		b.allowance = allowance
		flood, served, shed := make([]*Turn, c.clients), 0, 0
		for tick := range seconds * time.Second / probeInterval {
			for i, turn := range flood {
				if turn != nil && turn.waiter != nil {
					continue
				}
				if turn != nil {
					if b.end(turn); turn.shed {
						shed++
					} else {
						served++
					}
				}
				flood[i] = b.ask(heavy, nil)
			}
			if tick%2 == 0 {
				turn := b.ask(light, nil)
				want(t, turn, "runs")
				b.end(turn)
			}
			b.pass(probeInterval)
		}
		due := int(seconds * allowance / RequestCost)
		if served < due*9/10 || served > due*11/10 || shed > 0 != c.shed || shed > 2*due {
			t.Errorf("%d clients: %d served and %d shed, where %d are due", c.clients, served, shed, due)
		}
	}
}

func TestChargedTimeDelaysLaterTurns(t *testing.T) {
	b := newBench(9, 9, 9, 99)
	b.allowance = 100 * time.Millisecond
	costly := b.ask(heavy, nil)
	costly.Charge(105 * time.Millisecond)
	b.end(costly)
	next := b.ask(heavy, nil)
	b.pass(900 * time.Millisecond)
	want(t, next, "waits")
	b.pass(200 * time.Millisecond)
	want(t, next, "runs")
}

func (b *bench) checkRooms(t *rapid.T) {
	for cause, r := range b.rooms {
		sum := 0
		for _, a := range b.accounts {
			sum += a.holdings[cause].size
		}
		if sum != r.used || sum > r.bound {
			t.Fatalf("%s: %d held, %d counted, %d allowed", Causes[cause], sum, r.used, r.bound)
		}
	}
}

// Whatever others do: no bound is passed, a tenant with one connection and one request is served at once,
// no wait outlasts its bound, and nothing is left over.
func TestAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench(8, 12, 8, 64)
		var turns []*Turn
		seats := []*Seat{nil}
		anyKey, anySeat := rapid.Uint64Range(10, 12), func() *Seat { return rapid.SampledFrom(seats).Draw(t, "seat") }
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(*rapid.T) { seats = append(seats, b.scheduler.Arrive(unmoved{})) },
			"settle": func(t *rapid.T) { seats = append(seats, b.seat(anyKey.Draw(t, "key"))) },
			"leave":  func(*rapid.T) { anySeat().Leave() },
			"tunnel": func(*rapid.T) { anySeat().Tunnel() },
			"head":   func(t *rapid.T) { anySeat().HoldHead(rapid.IntRange(0, 30).Draw(t, "bytes")) },
			"ask": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "requests") {
					turns = append(turns, b.ask(anyKey.Draw(t, "key"), anySeat()))
				}
			},
			"go on": func(t *rapid.T) {
				if len(turns) == 0 {
					t.Skip()
				}
				switch turn := rapid.SampledFrom(turns).Draw(t, "turn"); {
				case turn.account == nil || turn.waiter != nil:
				case rapid.Bool().Draw(t, "ends"):
					b.end(turn)
				default:
					turn.hold(rapid.IntRange(1, 40).Draw(t, "bytes"))
				}
			},
			"pass": func(t *rapid.T) {
				b.allowance = rapid.SampledFrom([]time.Duration{0, 50 * time.Millisecond}).Draw(t, "allowance")
				b.pass(time.Duration(rapid.IntRange(1, 1500).Draw(t, "ms")) * time.Millisecond)
			},
			"visit": func(t *rapid.T) {
				seat := b.seat(light)
				turn := b.ask(light, seat)
				if state(turn) != "runs" {
					t.Fatalf("the lightest tenant's turn %s", state(turn))
				}
				b.end(turn)
				seat.Leave()
			},
			"": b.checkRooms,
		})
		b.pass(maxWait)
		b.pass(maxRefusalWait - maxWait)
		for _, turn := range turns {
			if turn.waiter != nil {
				t.Fatal("a turn is still waited for")
			} else if turn.account != nil {
				b.end(turn)
			}
		}
		for _, seat := range seats {
			seat.Leave()
		}
		if b.scheduler.rest(b.now); len(b.accounts) > 0 {
			t.Fatalf("%d accounts are left", len(b.accounts))
		}
	})
}
