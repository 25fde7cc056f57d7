package shield

import "slices"

// Retrial is what one master leaves for the next, so that between them they find the revision that
// kills them.
type Retrial struct {
	// Applying is what the master is about to apply for the node.
	Applying []Swap
	// Parts are to be applied again, one after another. Begun says that the first is in hand.
	Parts [][]Suspect
	Begun bool
	// Disturbed says that the node has applied something else since. That excuses a suspect, but only
	// once: on a busy node it would never be alone.
	Disturbed, Excused bool
}

// Interrupted returns what a master starts with if the last one did not fail by itself.
func (r Retrial) Interrupted() Retrial { return Retrial{Parts: r.Parts, Excused: r.Excused} }

// Failed returns what a master starts with if the last one failed by itself, and the revision to
// blame if that is now known. applied is what that master had lately applied.
func (r Retrial) Failed(e Evidence, applied []Suspect) (next Retrial, guilty Swap, ok bool) {
	named, _ := e.Named()
	var noted []Suspect
	for _, swap := range r.Applying {
		if swap.Location == named && swap.Standing != Settled {
			return r.Interrupted(), swap, true
		}
		noted = append(noted, Suspect{Swap: swap})
	}
	// What was in hand is tried first, and at once. The cause may still lie further back.
	next.Parts = split(noted, 2)
	next.Excused = r.Disturbed && !r.Excused && len(r.Parts) > 0 && len(r.Parts[0]) == 1
	switch {
	case !r.Begun || len(r.Parts) == 0 || len(noted) > 0 || next.Excused:
		applied = slices.DeleteFunc(slices.Clone(applied), func(s Suspect) bool { return s.Window >= maxWindow || r.has(s.Swap) })
		next.Parts = slices.Concat(next.Parts, r.Parts, split(applied, 2))
	case len(r.Parts[0]) == 1:
		return Retrial{}, r.Parts[0][0].Swap, true
	default:
		next.Parts = split(r.Parts[0], 2)
	}
	next.Parts = next.Parts[:min(len(next.Parts), maxParts)]
	return next, Swap{}, false
}

// maxParts bounds a retrial whose masters keep failing of something else.
const maxParts = 16

func (r Retrial) has(swap Swap) bool {
	return slices.ContainsFunc(r.Parts, func(part []Suspect) bool {
		return slices.ContainsFunc(part, func(s Suspect) bool { return s.Location == swap.Location })
	})
}
