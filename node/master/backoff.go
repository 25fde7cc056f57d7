package master

import "time"

const (
	// SignalSpread is how far apart a process group's members may see one signal. A process that
	// was asked to end is replaced no sooner, in case the same signal is on its way to its parent.
	SignalSpread = 100 * time.Millisecond

	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// steadyLife is how long a process must live for its death not to count as part of a crash loop.
	steadyLife = 5 * time.Second
	// startedLife takes its place for a child that was killed from outside.
	startedLife = 200 * time.Millisecond
)

// backoff paces the replacements in one seat.
type backoff struct{ next time.Duration }

// after returns the wait before replacing a process that lived for so long.
func (b *backoff) after(life time.Duration, asked bool) time.Duration {
	if life >= steadyLife {
		b.next = 0
	}
	if asked {
		return SignalSpread
	}
	wait := b.next
	b.next = min(max(2*b.next, firstBackoff), maxBackoff)
	return wait
}
