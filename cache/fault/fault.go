// Package fault makes a process really fail, as a tenant's `fault` field asks, so that drills meet
// what an unknown bug would do. No defence may ask it anything: it only acts.
//
// Everything here is safe for concurrent use. A failure is never undone. A process that nobody ends
// crashes after a minute, or at 3 GiB, so that a drill cannot take its machine down.
package fault

import (
	"sync"
	"time"

	"lintel/cache/fb"
)

// Point is a moment in the life of a revision.
type Point = fb.FaultPoint

// The points at which a fault can fire.
const (
	Taste   = fb.FaultPointTaste   // the taster loads it
	Apply   = fb.FaultPointApply   // the master applies it
	Load    = fb.FaultPointLoad    // a worker loads it
	Request = fb.FaultPointRequest // a worker gets a request for Path
	Release = fb.FaultPointRelease // any process releases it
)

// Path is the path whose requests are the point Request.
const Path = "/fault"

// Injector arms faults. The zero value arms none.
type Injector struct {
	// Allowed is the flag --allow-faults.
	Allowed bool
}

// Fault is the failure that one revision asks for. A nil Fault does nothing.
type Fault struct {
	kind  fb.FaultKind
	when  Point
	after time.Duration
	once  sync.Once
}

// Arm returns the fault of a verified tenant, or nil. It keeps nothing of t's buffer.
func (i Injector) Arm(t *fb.Tenant) *Fault {
	if !i.Allowed {
		return nil
	}
	var f fb.Fault
	if t.Fault(&f) == nil {
		return nil
	}
	return &Fault{kind: f.Kind(), when: f.When(), after: time.Duration(f.After())}
}

// At fires the fault if this is its point. It then never returns, unless the fault has a delay.
func (f *Fault) At(p Point) {
	if f != nil && f.when == p {
		f.once.Do(f.trigger)
	}
}

func (f *Fault) trigger() {
	if f.after > 0 {
		time.AfterFunc(f.after, f.fail)
		return
	}
	f.fail()
}

func (f *Fault) fail() {
	deadline := time.Now().Add(patience)
	switch f.kind {
	case fb.FaultKindCrash:
	case fb.FaultKindHang:
		hang(deadline)
	case fb.FaultKindCPU:
		spin(deadline)
	case fb.FaultKindMemory:
		grow(deadline)
	}
	crash("injected fault: " + f.kind.String() + " at " + f.when.String())
}
