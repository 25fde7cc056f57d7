package breaker

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
)

var errBroken = errors.New("broken")

// A script has work that runs and fails (fail), fails and so opens the breaker (opens), succeeds (ok), never
// reports (run) or is turned away (skip, refuse); the worker's overload beginning; and time passing.
func TestBreakers(t *testing.T) {
	const opening = "fail fail fail fail opens "
	for name, c := range map[string]struct {
		feature Feature
		script  string
		open    bool
	}{
		"optional work is skipped":            {Repeat, opening + "skip 999ms skip", true},
		"protective work is refused":          {Load, opening + "refuse", true},
		"a success starts the count again":    {Load, "fail fail fail fail ok fail fail fail fail run", false},
		"old failures are forgotten":          {Load, "fail fail fail fail 61s fail run", false},
		"one trial at a time":                 {Load, opening + "1s run refuse 1s run", true},
		"a good trial closes it":              {Load, opening + "1s ok run run", false},
		"bad trials double the pause":         {Load, opening + "1s fail 1s refuse 1s fail 3s refuse 1s run", true},
		"the pause is bounded":                {Load, opening + "1s fail 2s fail 4s fail 8s fail 16s fail 16s run", true},
		"an idle one closes":                  {Load, opening + "61s", false},
		"overload stops optional work":        {Repeat, "run overload skip", false},
		"overload never stops the protective": {Load, "overload run " + opening + "refuse", true},
	} {
		t.Run(name, func(t *testing.T) {
			var b Board
			now := play(t, &b, c.feature, c.script)
			if open := b.Open("shop", now); len(open) > 0 != c.open {
				t.Errorf("open: %+v", open)
			}
			if got, _ := b.Decide("other", c.feature, false, now); got != Run {
				t.Errorf("another tenant's decision is %d", got)
			}
		})
	}
}

// play returns the time at the script's end.
func play(t *testing.T, b *Board, f Feature, script string) time.Time {
	now, overloaded := time.Unix(1e9, 0), false
	for i, step := range strings.Fields(script) {
		if d, err := time.ParseDuration(step); err == nil || step == "overload" {
			now, overloaded = now.Add(d), overloaded || err != nil
			continue
		}
		want := map[string]Decision{"skip": Skip, "refuse": Refuse}[step]
		if got, cause := b.Decide("shop", f, overloaded, now); got != want || got == Refuse && cause == nil {
			t.Fatalf("step %d, %s: decision %d, for the cause %v", i, step, got, cause)
		}
		if outcome, reports := map[string]error{"fail": errBroken, "opens": errBroken, "ok": nil}[step]; reports {
			if opened := b.Report("shop", f, outcome, now); opened != (step == "opens") {
				t.Fatalf("step %d, %s: opened is %v", i, step, opened)
			}
		}
	}
	return now
}

func TestABoardIsBounded(t *testing.T) {
	var b Board
	now := time.Unix(1e9, 0)
	for i := range maxBreakers + 10 {
		b.Report(strconv.Itoa(i), Load, errBroken, now)
	}
	full := len(b.breakers)
	if b.Tidy(now.Add(2 * memory)); full != maxBreakers || len(b.breakers) != 0 {
		t.Errorf("it held %d, and %d once they were old", full, len(b.breakers))
	}
}
