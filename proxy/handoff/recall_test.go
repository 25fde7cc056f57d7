package handoff

import (
	"strconv"
	"testing"
	"time"

	"lintel/proxy/handoff/handofftest"
)

func TestARecalledOfferIsNeverServedAndTheSessionGoesOn(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	first, recalled, last := newOffer(t, "first"), newOffer(t, "recalled"), newOffer(t, "last")
	w.gate.Lock()
	send(t, s, first, recalled)
	next(t, w.served)
	first.expect(t, "released")

	s.mu.Lock()
	s.owedSince = s.owedSince.Add(-2 * s.patience)
	s.mu.Unlock()
	s.recall()
	recalled.expect(t, "returned")
	if s.Health(time.Now()).Ready {
		t.Error("the worker is ready before it has spoken")
	}

	w.gate.Unlock()
	send(t, s, last)
	last.expect(t, "released")
	if c := next(t, w.served); string(c.Preread) != "last" || len(recalled.fate) > 0 {
		t.Errorf("served %q, and settled the recalled offer %d times more", c.Preread, len(recalled.fate))
	}
}

func TestAnOfferIsOneSidesWhenRecallsRaceWithClaims(t *testing.T) {
	handofftest.CheckLeaks(t)
	w := startWorker(t)
	s, _ := dial(t, w.addr)
	o := newOffer(t, "")
	for n := range 300 {
		o.preread = []byte(strconv.Itoa(n))
		send(t, s, o)
		s.mu.Lock()
		s.owedSince = time.Time{}
		s.mu.Unlock()
		if n%2 == 0 {
			s.recall()
		}
		if next(t, o.fate) == "released" {
			if c := next(t, w.served); string(c.Preread) != strconv.Itoa(n) {
				t.Fatalf("served %q in place of %d", c.Preread, n)
			}
		}
	}
}
