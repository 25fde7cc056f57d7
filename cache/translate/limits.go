package translate

import (
	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

func limits(b *flatbuffers.Builder, l *tenant.Limits) (total, perClient flatbuffers.UOffsetT) {
	if l == nil {
		return absent, absent
	}
	return allowance(b, new(l.Total())), allowance(b, l.PerClient)
}

func allowance(b *flatbuffers.Builder, a *tenant.Allowance) flatbuffers.UOffsetT {
	if a == nil || *a == (tenant.Allowance{}) {
		return absent
	}
	fb.LimitsStart(b)
	fb.LimitsAddRequestsPerSecond(b, orZero(a.RequestsPerSecond))
	fb.LimitsAddBurst(b, orZero(a.Burst))
	fb.LimitsAddConnections(b, orZero(a.Connections))
	fb.LimitsAddRequestsInFlight(b, orZero(a.RequestsInFlight))
	return fb.LimitsEnd(b)
}

// orZero is for numbers that a document cannot set to 0, so that 0 leaves the field out.
func orZero(n *int) uint32 {
	if n == nil {
		return 0
	}
	return uint32(*n)
}

func (l linker) limits(slot int) flatbuffers.UOffsetT {
	s, present := l.root.inner(slot)
	if !present {
		return absent
	}
	fb.LimitsStart(l.b)
	fb.LimitsAddRequestsPerSecond(l.b, s.uint32(limitsRate))
	fb.LimitsAddBurst(l.b, s.uint32(limitsBurst))
	fb.LimitsAddConnections(l.b, s.uint32(limitsConnections))
	fb.LimitsAddRequestsInFlight(l.b, s.uint32(limitsInFlight))
	return fb.LimitsEnd(l.b)
}
