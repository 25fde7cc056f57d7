package share

import (
	"testing"
	"time"
)

// BenchmarkTurn is what fair shares add to a request on an open connection.
func BenchmarkTurn(b *testing.B) {
	bench, now := newBench(9, 9, 9, 99), time.Now()
	need := Need{Holder: unmoved{}, Seat: bench.seat(heavy), Cost: RequestCost, Slots: 1, Memory: 1}
	turn := new(Turn)
	b.ReportAllocs()
	for b.Loop() {
		*turn = Turn{}
		bench.scheduler.Prepare(turn)
		turn.Begin(heavy, need, now)
		turn.End()
	}
}
