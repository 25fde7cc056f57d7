package health

import (
	"fmt"
	"time"
)

const (
	// fall is how many failures in a row mark an origin down, whether of probes or of requests.
	fall = 2
	// rise is how many good probes in a row bring it back.
	rise = 2
	// An origin that requests have marked down gets a trial after firstBackoff, and then after twice
	// as long each time, maxDoublings times.
	firstBackoff = time.Second
	maxDoublings = 3
	maxBackoff   = firstBackoff << maxDoublings
)

// Reason is why an origin failed: one of these, or the HTTP status that it gave a probe.
type Reason uint16

// Up to Handshake, no request had been sent.
const (
	Unresolved Reason = iota + 1
	Prohibited
	Refused
	Unreachable
	Untrusted
	Handshake
	Silent
	Broken
)

func (r Reason) String() string {
	switch r {
	case Unresolved:
		return "its name does not resolve"
	case Prohibited:
		return "no origin of this tenant may be at its address"
	case Refused:
		return "it refuses connections"
	case Unreachable:
		return "it cannot be reached"
	case Untrusted:
		return "its certificate is not trusted"
	case Handshake:
		return "the TLS handshake fails"
	case Silent:
		return "it does not answer in time"
	case Broken:
		return "it gives no valid reply"
	}
	return fmt.Sprintf("it answers with status %d", uint16(r))
}

// State is the verdict on an origin, and the evidence towards the next. The zero State is that of an
// origin of which nothing is known, which counts as up.
type State struct {
	Down    bool
	ByProbe bool   // probes marked it down, not requests
	Reason  Reason // of the last failure

	streak    uint8 // probes in a row that contradict the verdict
	failures  uint8 // requests in a row that failed
	doublings uint8
	at        int64 // of the last verdict, probe or trial, in milliseconds
}

// A State is one word, so that it changes all at once.
func (s State) pack() uint64 {
	word := uint64(s.at)<<18 | uint64(s.Reason&1023)<<8 | uint64(s.doublings)<<6 | uint64(s.failures)<<4 | uint64(s.streak)<<2
	if s.ByProbe {
		word |= 2
	}
	if s.Down {
		word |= 1
	}
	return word
}

func unpack(word uint64) State {
	return State{
		Down: word&1 != 0, ByProbe: word&2 != 0, Reason: Reason(word >> 8 & 1023),
		streak: uint8(word >> 2 & 3), failures: uint8(word >> 4 & 3), doublings: uint8(word >> 6 & 3), at: int64(word >> 18),
	}
}

// TrialDue reports whether a request may find out if a down origin is back. What probes have marked
// down, only they bring back. A request that cannot be repeated waits longer for an origin that takes
// requests and then fails them, so that one which can is likely to come first.
func (s State) TrialDue(now time.Time, repeatable bool) bool {
	wait := firstBackoff << s.doublings
	if !repeatable && s.Reason > Handshake {
		wait += maxBackoff
	}
	return s.Down && !s.ByProbe && remaining(s.at, now, wait) == 0
}

func (s State) afterTrialBegan(now time.Time) State {
	s.doublings, s.at = min(s.doublings+1, maxDoublings), now.UnixMilli()
	return s
}

func (s State) afterReply(now time.Time) State {
	if s.Down && !s.ByProbe {
		return State{at: now.UnixMilli()}
	}
	s.failures = 0
	return s
}

func (s State) afterFailure(now time.Time, why Reason) State {
	switch {
	case s.ByProbe:
	case s.Down:
		s.Reason, s.streak = why, 0
	case s.failures+1 >= fall:
		return State{Down: true, Reason: why, at: now.UnixMilli()}
	default:
		s.failures++
	}
	return s
}

// afterProbe takes a why of 0 for success.
func (s State) afterProbe(now time.Time, why Reason) State {
	s.at = now.UnixMilli()
	switch failed := why != 0; {
	case failed && (s.Down || s.streak+1 >= fall):
		return State{Down: true, ByProbe: true, Reason: why, at: s.at}
	case !failed && s.Down && s.streak+1 >= rise:
		return State{at: s.at}
	case failed || s.Down:
		s.streak++
	default:
		s.streak = 0
	}
	return s
}

// inherited is the verdict s for new settings: still down, but the first good probe or trial ends that.
func (s State) inherited(now time.Time, probed bool) State {
	return State{Down: true, ByProbe: s.ByProbe && probed, Reason: s.Reason, streak: rise - 1, at: now.UnixMilli()}
}
