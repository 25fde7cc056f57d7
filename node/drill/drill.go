// Package drill is `lintel drill`: it rehearses one kind of outage on a throw-away cluster of real
// processes under traffic, and judges it only by what visitors and the admin API showed.
//
// Each drill is one file, listed in catalogue.go, and reads as its script. It is given a Run whose
// cluster is up and whose tenants are last known good and being visited. A script that cannot go on
// returns an error, which fails the drill. Nothing is left behind but a failed drill's logs.
package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lintel/node/fleet"
)

// timeLimit ends a drill that is stuck.
const timeLimit = 5 * time.Minute

// Drill is one kind of outage.
type Drill struct {
	Name string `json:"name"`
	// After names the outage that it is modelled on.
	After string `json:"after"`
	// Story says what happens, and Passes what must come of it, each in a sentence.
	Story  string `json:"story"`
	Passes string `json:"passes_when"`

	// nodes are three plain ones unless they are given. All allow faults.
	nodes []fleet.Spec
	// policy is a patch that the cluster gets before it has tenants.
	policy string
	// flaw is what the victim has from its first revision. It does not go with anyVictim.
	flaw []Field
	// impossible says why it cannot run on this system, if it cannot.
	impossible string
	// anyVictim says that a tenant from a backup may be the victim: the script needs only that its
	// front page comes from its origin, and gives it no field but a fault.
	anyVictim bool
	script    func(context.Context, *Run) error
}

// rehearse runs the drill. If ctx ends first, it has not passed.
func (d Drill) rehearse(ctx context.Context, from *Backup, narrate func(Moment)) Outcome {
	r := &Run{narrate: narrate, outcome: Outcome{Drill: d, Started: time.Now()}}
	if d.impossible != "" {
		r.outcome.Error = "it cannot run here: " + d.impossible
		return r.outcome
	}
	var err error
	if r.Fleet, err = fleet.New(); err != nil {
		r.outcome.Error = err.Error()
		return r.outcome
	}
	err = r.perform(ctx, from)
	outcome := r.conclude(err)
	if ctx.Err() != nil {
		outcome.Passed, outcome.Error = false, "it was interrupted"
	} else if !outcome.Passed {
		outcome.Logs, _ = r.Fleet.KeepLogs("lintel-drill-" + d.Name + "-") // some are better than none
	}
	if err := r.Fleet.Close(); err != nil && outcome.Error == "" {
		outcome.Passed, outcome.Error = false, "cleaning up: "+err.Error()
	}
	return outcome
}

func (r *Run) perform(ctx context.Context, from *Backup) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errors.New("the drill has taken "+timeLimit.String()))
	defer r.closeOrigins()
	defer cancel()
	defer r.traffic.stop()
	if err := r.setStage(ctx, from); err != nil {
		return fmt.Errorf("setting the stage: %w", err)
	}
	if err := r.outcome.script(ctx, r); err != nil {
		return err
	}
	return r.Watch(ctx, 0)
}

// Named returns the drill of that name.
func Named(name string) (Drill, bool) {
	all := All()
	if i := slices.IndexFunc(all, func(d Drill) bool { return d.Name == name }); i >= 0 {
		return all[i], true
	}
	return Drill{}, false
}
