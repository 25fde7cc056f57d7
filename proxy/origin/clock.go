package origin

import (
	"errors"
	"time"

	"lintel/cache/fb"
)

// overdueAfter is how long a request waits for its reply's head before its Alarm is raised.
const overdueAfter = time.Second

// Alarm is told, once and on the exchange's goroutine, that a request is still unanswered after a second.
type Alarm interface{ Overdue(waited time.Duration) }

// clock tells the time that a trip waits for origins from the time that it spends on its client.
type clock struct {
	began  time.Time
	alarm  Alarm         // nil once it has been raised, or the reply has begun
	client time.Duration // spent on interim replies, and on the uploads of earlier attempts
}

// SetAlarm may come before Send. The request has been waiting since began.
func (t *Trip) SetAlarm(alarm Alarm, began time.Time) { t.clock = clock{began: began, alarm: alarm} }

// ClientTime is how much of the trip so far went at the client's pace. It is valid until Finish.
func (t *Trip) ClientTime() time.Duration { return t.clock.client + t.upload.took() }

// checkAlarm raises the alarm if it is due, and otherwise shortens the next wait to when it will be.
func (t *Trip) checkAlarm(next time.Duration) time.Duration {
	alarm := t.clock.alarm
	if alarm == nil {
		return next
	}
	waited := time.Since(t.clock.began) - t.ClientTime()
	if waited < overdueAfter {
		return min(next, overdueAfter-waited)
	}
	t.clock.alarm = nil
	alarm.Overdue(waited)
	return next
}

// Provoked reports whether a failure of the trip may be its client's doing: the origin gave up on a
// body that was slow to come, or was asked for a gRPC that it never had. It is valid until Finish.
func (t *Trip) Provoked() bool {
	if t.member == nil {
		return false
	}
	if u := t.upload; u.took() >= patience && (u.running() || u.err != nil) {
		return true
	}
	f := t.x.Failure
	return f != nil && errors.Is(f.Cause, errNoHTTP2) && t.member.endpoint.protocol == fb.ProtocolAuto
}
