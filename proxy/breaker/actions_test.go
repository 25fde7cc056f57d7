package breaker

import (
	"testing"
	"time"
)

func TestOverloadSkipsOnlyAnActionThatMayFail(t *testing.T) {
	var b Board
	for feature, want := range map[Feature]Decision{Action: Skip, RequiredAction: Run} {
		if got, _ := b.Decide("shop", feature, true, time.Time{}); got != want {
			t.Errorf("%s: got %v, want %v", feature, got, want)
		}
	}
}
