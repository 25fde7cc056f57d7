package master

import (
	"testing"
	"time"
)

func TestBackoffStartsAtOnceGrowsToItsBoundAndIsForgotten(t *testing.T) {
	var b backoff
	for i, want := range []int64{0, 25, 50, 100, 200, 400, 800, 1600, 2000, 2000} {
		if got := b.after(time.Millisecond, false); got.Milliseconds() != want {
			t.Errorf("death %d: waits %v, want %d ms", i+1, got, want)
		}
	}
	if got := b.after(time.Millisecond, true); got != SignalSpread {
		t.Errorf("after a signal: waits %v", got)
	}
	if got := b.after(steadyLife, false); got != 0 {
		t.Errorf("after a steady life: waits %v", got)
	}
}
