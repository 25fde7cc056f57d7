package nap_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"lintel/node/nap"
)

func TestANapEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, c := range []struct {
			asked, slept time.Duration
			lasts        bool
		}{{time.Second, time.Second, true}, {time.Hour, 59 * time.Second, false}, {0, 0, false}} {
			began := time.Now()
			if lasts := nap.For(ctx, c.asked); lasts != c.lasts || time.Since(began) != c.slept {
				t.Errorf("a nap of %s gave %t after %s, want %t after %s", c.asked, lasts, time.Since(began), c.lasts, c.slept)
			}
		}
	})
}
