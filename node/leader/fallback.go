package leader

import (
	"context"
	"slices"
	"time"

	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	ripeningTick = 100 * time.Millisecond
	// respite is how long the primary pool must have been up again before more reaches the fallback pool, unless
	// the lag is shorter. It is the operator's time to roll back what brought it down.
	respite = 10 * time.Minute
	// aloneReminder is how often the leader says that only fallback nodes serve.
	aloneReminder = time.Minute
)

// ripener brings to the fallback pool what has been good for the lag.
type ripener struct {
	*term
	// upSince is when this leader last found the primary pool up after it was down or unheard. It is zero while it is.
	upSince time.Time
	// calm is when it was last up, or last said not to be.
	calm time.Time
}

func (r *ripener) ripen(ctx context.Context) (time.Duration, error) {
	var (
		open, begun, due bool
		members          []cluster.Member
		policy           pipeline.Policy
		now              = time.Now()
	)
	if err := r.cluster.State.Read(func(v raftfsm.View) {
		if open = v.PoolIsOpen(); open {
			begun, due = v.PoolWork(now)
			members, policy = r.cluster.MembersIn(v), v.Policy()
		}
	}); err != nil || !open {
		r.calm = now
		return time.Minute, err
	}
	steady := r.observe(primaryIsUp(members, now), time.Duration(policy.FallbackLag), now)
	if now.Sub(r.calm) > aloneReminder {
		r.calm = now
		r.log.Error("no node of the primary pool is up: the fallback pool alone serves, and no change can be rolled out")
	}
	if advance := due && steady && !policy.Frozen; advance || begun {
		return ripeningTick, r.record(ctx, raftfsm.Command{Ripen: &raftfsm.Ripening{Advance: advance}})
	}
	return ripeningTick, nil
}

// observe reports whether the primary pool has been up for long enough to vouch for what it runs.
func (r *ripener) observe(up bool, lag time.Duration, now time.Time) (steady bool) {
	if !up {
		r.upSince = time.Time{}
		return false
	}
	if r.calm = now; r.upSince.IsZero() {
		r.upSince = now
	}
	return now.Sub(r.upSince) >= min(lag, respite)
}

func primaryIsUp(members []cluster.Member, now time.Time) bool {
	return slices.ContainsFunc(members, func(m cluster.Member) bool {
		return m.Primary() && m.Ring != ring.None && inTouch(m, now) && m.Serving && m.Report.Trouble == ""
	})
}
