//go:build !variant

package raftfsm

// Format is the newest version of log entries, the state file and snapshots that this build reads.
const Format = 1

// format returns the oldest format whose builds read all that c says, and apply it as this one does.
// A command or field that a later release adds must raise it here, when it is set.
func (c Command) format() int { return firstFormat }
