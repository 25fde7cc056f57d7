package health

import "time"

// latencyInertia divides a rise in latency. A fall counts in full, since noise only ever adds.
const latencyInertia = 4

// Record is the health of one origin of one tenant, as it is reached and probed with certain settings.
//
// Two groups may judge one origin differently, so each set of settings has a state of its own. The
// origin also has its latest verdict in each group, which new settings start from.
type Record struct {
	own, latest entry
	interval    time.Duration
}

// Record returns the record for an origin that is probed at that interval, or never if it is 0.
// It takes no room in the table until there is something to write.
func (t *Table) Record(tenant, group, origin, settings string, interval time.Duration) *Record {
	r := &Record{interval: interval}
	t.locate(&r.own, tenant, origin, settings)
	t.locate(&r.latest, tenant, origin, "group", group)
	return r
}

func (e *entry) state() State {
	if s := e.find(); s != nil {
		return unpack(s.state.Load())
	}
	return State{}
}

// State returns what is known at now.
func (r *Record) State(now time.Time) State {
	own := r.own.state()
	if !r.outdated(own, now) {
		return own
	}
	latest := r.latest.state()
	if !latest.Down || latest.at < own.at {
		return own
	}
	s := r.own.claim(now)
	s.state.CompareAndSwap(own.pack(), latest.inherited(now, r.interval > 0).pack())
	return unpack(s.state.Load())
}

// outdated reports whether own says "up" only because nobody has looked.
func (r *Record) outdated(own State, now time.Time) bool {
	return own.at == 0 || !own.Down && r.interval > 0 && remaining(own.at, now, 2*r.interval) == 0
}

// update applies change, and reports whether the verdict turned.
func (r *Record) update(now time.Time, change func(State) State) (turned bool) {
	r.State(now)
	s := r.own.claim(now)
	for {
		word := s.state.Load()
		before := unpack(word)
		after := change(before)
		if !s.state.CompareAndSwap(word, after.pack()) {
			continue
		}
		if after.Down || before.Down {
			r.latest.claim(now).state.Store(after.pack())
		}
		return after.Down != before.Down
	}
}

// Replied notes that the origin answered a request, and reports whether that brought it back.
// While all is well it writes nothing.
func (r *Record) Replied() (turned bool) {
	if s := r.own.state(); s.failures == 0 && (!s.Down || s.ByProbe) {
		return false
	}
	now := time.Now()
	return r.update(now, func(s State) State { return s.afterReply(now) })
}

// Failed notes that a request got no reply, and reports whether that marked the origin down.
func (r *Record) Failed(now time.Time, why Reason) (turned bool) {
	return r.update(now, func(s State) State { return s.afterFailure(now, why) })
}

// Probed notes a probe, with a why of 0 if it succeeded, and reports whether the verdict turned.
func (r *Record) Probed(now time.Time, why Reason) (turned bool) {
	return r.update(now, func(s State) State { return s.afterProbe(now, why) })
}

// BeginTrial reports whether the caller's request is the one on this node that gets the trial which
// was due in seen.
func (r *Record) BeginTrial(now time.Time, seen State) bool {
	return r.own.claim(now).state.CompareAndSwap(seen.pack(), seen.afterTrialBegan(now).pack())
}

// Lease reports whether the caller is the one on this node to look at the origin in this interval, and
// when to ask again. A lease is never given back: it lapses.
func (r *Record) Lease(now time.Time, interval time.Duration) (granted bool, again time.Duration) {
	var last int64
	if s := r.own.find(); s != nil {
		last = s.leased.Load()
	}
	if left := remaining(last, now, interval); left > 0 {
		return false, left
	}
	return r.own.claim(now).leased.CompareAndSwap(last, now.UnixMilli()), interval
}

// Measured adds a measurement to the origin's latency.
func (r *Record) Measured(now time.Time, took time.Duration) {
	s := r.own.claim(now)
	if old := time.Duration(s.latency.Load()); old > 0 && took > old {
		took = old + (took-old)/latencyInertia
	}
	s.latency.Store(int64(max(took, 1)))
}

// Latency is 0 until there has been a measurement.
func (r *Record) Latency() time.Duration {
	if s := r.own.find(); s != nil {
		return time.Duration(max(s.latency.Load(), 0))
	}
	return 0
}
