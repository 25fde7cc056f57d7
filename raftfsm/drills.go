package raftfsm

import (
	"fmt"
	"time"
)

// drills has one record, under lastDrillKey. The earlier ones are in the audit trail.
const drills table[Drill] = "drills"

const lastDrillKey = "last"

// Drill is an operator's word that a failure was rehearsed.
type Drill struct {
	// ID is the sender's choice, so that it can ask again.
	ID     string `json:"id"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Time and Author are those of its Command.
	Time   time.Time `json:"time"`
	Author string    `json:"author"`
}

// LastDrill returns the latest on record, or nil.
func (v View) LastDrill() *Drill {
	if drill, found := drills.get(v.txn, []byte(lastDrillKey)); found {
		return &drill
	}
	return nil
}

func (a *applier) noteDrill(d Drill) {
	if last := a.LastDrill(); last != nil && last.ID == d.ID {
		return
	}
	d.Time, d.Author = a.now, a.author
	drills.put(a.txn, []byte(lastDrillKey), d)
	outcome := "failed"
	if d.Passed {
		outcome = "passed"
	}
	a.tell(Event{Type: "drill", Message: fmt.Sprintf("the drill %q %s", d.Name, outcome)})
}
