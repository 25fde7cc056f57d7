package taster

import "time"

// A taster and its pool speak gob over the taster's stdin and stdout:
//
//	taster: greeting
//	pool:   a Parcel
//	taster: an empty report, to say that it has them; then one with a verdict for each sample,
//	        in order, and an empty one at every pulse in between
const protocolVersion = 1

// pulse is how often a working taster checks its limits and shows that it is alive. Both sides
// measure waiting in pulses that they saw, not on a clock: a process that was itself held up, on a
// busy or sleeping machine, then blames nobody for that time.
const pulse = 20 * time.Millisecond

type greeting struct {
	Version int
}

type report struct {
	Verdict *Verdict
	// Overrun names the limit that the current sample broke. It is a taster's last word.
	Overrun string
}
