package steering

import (
	"time"

	"lintel/proxy/ingress"
)

const (
	// outagePatience lets an ingress or the workers be replaced without the cluster hearing of it.
	outagePatience = 600 * time.Millisecond
	// A node is overloaded once half its workers have been swamped for overloadOnset, and until fewer than a
	// quarter have for overloadRelief. Visitors come and go by DNS, so a quicker verdict would only swing.
	overloadOnset  = 3 * time.Second
	overloadRelief = 10 * time.Second
)

// vitals turns the ingress's reports into verdicts that are steady enough to steer by.
type vitals struct {
	serving, overloaded bool

	lastUp time.Time
	// turning is since when the reports have spoken against overloaded as it stands.
	turning time.Time
}

// note takes the zero Workforce for an ingress that did not answer.
func (v *vitals) note(now time.Time, w ingress.Workforce) {
	if w.Up > 0 {
		v.lastUp = now
	}
	v.serving = now.Sub(v.lastUp) < outagePatience

	against, patience := w.Swamped > 0 && 2*w.Swamped >= w.Up, overloadOnset
	if v.overloaded {
		against, patience = 4*w.Swamped < w.Up, overloadRelief
	}
	switch {
	case !against:
		v.turning = time.Time{}
	case v.turning.IsZero():
		v.turning = now
	case now.Sub(v.turning) >= patience:
		v.overloaded, v.turning = !v.overloaded, time.Time{}
	}
}
