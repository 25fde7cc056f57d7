package share

import (
	"testing"
	"time"
)

func TestABillHoldsUpTheNextTurnBeforeItsOwnHasEnded(t *testing.T) {
	s := New(Config{Bounds: BoundsHere(1)})
	s.ledger.allowance = time.Millisecond * 100
	var costly, next, others Turn
	need, now := Need{Cost: RequestCost, Memory: 1}, time.Now()
	s.Prepare(&costly)
	costly.Begin(1, need, now)
	costly.Bill(70 * time.Millisecond)
	if s.ledger.begin(&next, 1, need, now) == nil {
		t.Error("the tenant's next turn began at once")
	}
	if s.ledger.begin(&others, 2, need, now) != nil {
		t.Error("another tenant has to wait")
	}
}
