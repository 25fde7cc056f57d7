package tenant

import "time"

const maxFaultDelay = Duration(time.Hour)

// Fault asks for a real failure of the processes that handle a revision, as a drill.
type Fault struct {
	// Kind is how the process fails.
	Kind string `json:"kind" tenant:"required"`
	// When is the step at which it fails. With request, that is a request for /fault.
	When string `json:"when" tenant:"required"`
	// After delays the failure. By default, it comes at once.
	After *Duration `json:"after,omitempty"`
}

func (f *Fault) check(r *report, at *place) {
	f.Kind = respellAt(r, at.field("kind"), f.Kind, oneOf("crash", "hang", "cpu", "memory"))
	f.When = respellAt(r, at.field("when"), f.When, oneOf("taste", "apply", "load", "request", "release"))
	checkRange(r, at, "after", f.After, 0, maxFaultDelay)
}
