package chaos

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// checkTimeout bounds Porcupine's search. Running out of it is a failure.
const checkTimeout = 2 * time.Minute

type verb string

const (
	get      verb = "GET"
	put      verb = "PUT"
	replace  verb = "PUT If-Match"
	create   verb = "PUT If-None-Match"
	remove   verb = "DELETE"
	rollBack verb = "rollback" // the cluster's own
)

type outcome string

const (
	done    outcome = "done"
	refused outcome = "refused" // a precondition failed, or there was no such tenant
	unknown outcome = "unknown" // no answer, a 503, or a read that is marked stale
)

// revision is a tenant at one time. Its value is the id of the PUT that made it, or empty if it is deleted.
type revision struct {
	number int
	value  string
}

// operation is one call, and what came of it.
type operation struct {
	id, tenant string
	client     int
	verb       verb
	// against is the revision that a replace expects, or that a rollback takes back.
	against int
	outcome outcome
	// result is what a get saw, a write made, or a rollback went back to.
	result       revision
	began, ended time.Time
}

func (o operation) String() string {
	return fmt.Sprintf("%s: %s %s (against %d): %s %v", o.id, o.verb, o.tenant, o.against, o.outcome, o.result)
}

// register is all that the model knows of a tenant.
type register struct {
	latest int
	wanted revision
}

// step reports whether an operation could have had its outcome, and what it leaves.
func (r register) step(o operation) (bool, register) {
	exists := r.wanted.value != ""
	allowed := true
	switch o.verb {
	case get:
		return o.outcome == refused && !exists || o.outcome == done && exists && o.result == r.wanted, r
	case rollBack:
		if r.wanted.number == o.against { // or else a later change is on its way, and stays wanted
			r.wanted = o.result
		}
		return o.against <= r.latest, r
	case replace:
		allowed = exists && r.wanted.number == o.against
	case create:
		allowed = !exists
	case remove:
		allowed = exists
	}
	if o.outcome == refused {
		return !allowed, r
	}
	return allowed && o.result.number == r.latest+1, register{o.result.number, o.result}
}

func model() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return register{} },
		Step: func(state, input, _ any) (bool, any) { return state.(register).step(input.(operation)) },

		DescribeOperation: func(input, _ any) string { return input.(operation).String() },
	}
}

// resolve settles each unknown write by the audit trail, and adds the cluster's rollbacks.
//
// A write with no answer may take effect at any later time, or never. The trail only picks one of
// those, so an order that fits the result fits what the clients saw too; a trail that lies leaves
// none. A rollback is allowed only where the trail admits to one.
func resolve(history []operation, trail []entry) ([]operation, error) {
	commits := map[string]entry{}
	for _, e := range trail {
		if _, repeated := commits[e.write]; repeated {
			return nil, fmt.Errorf("%s was committed twice", e.write)
		}
		if e.write != "" {
			commits[e.write] = e
		}
	}
	type place struct {
		tenant string
		number int
	}
	var resolved []operation
	values := map[place]string{}
	for _, o := range history {
		commit, committed := commits[o.id]
		switch {
		case committed && o.outcome == refused:
			return nil, fmt.Errorf("a write that was refused took effect: %v", o)
		case committed:
			if o.outcome == unknown {
				o.outcome, o.ended = done, commit.seen
			}
			if o.result.number = commit.revision; o.verb != remove {
				o.result.value = o.id
			}
			values[place{o.tenant, commit.revision}] = o.result.value
		case o.outcome == unknown:
			continue
		case o.outcome == done && o.verb != get:
			return nil, fmt.Errorf("an acknowledged write is lost: %v", o)
		}
		resolved = append(resolved, o)
	}
	for _, e := range trail {
		if e.rollback {
			resolved = append(resolved, operation{
				tenant: e.tenant, verb: rollBack, against: e.revision, outcome: done,
				result: revision{e.back, values[place{e.tenant, e.back}]}, began: e.proposed, ended: e.seen,
			})
		}
	}
	return resolved, nil
}

// violation is a tenant's history that no order explains.
type violation struct {
	tenant  string
	verdict porcupine.CheckResult
	info    porcupine.LinearizationInfo
}

func (v *violation) Error() string {
	return fmt.Sprintf("the history of %s is not shown to be linearizable: %s", v.tenant, v.verdict)
}

// check returns nil if each tenant's history is linearizable, and no write is lost.
func check(history []operation, trail []entry) error {
	resolved, err := resolve(history, trail)
	if err != nil {
		return err
	}
	tenants := map[string][]porcupine.Operation{}
	for _, o := range resolved {
		tenants[o.tenant] = append(tenants[o.tenant], porcupine.Operation{
			ClientId: o.client, Input: o, Call: int64(o.began.Sub(history[0].began)), Return: int64(o.ended.Sub(history[0].began)),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(tenants)) {
		if verdict, info := porcupine.CheckOperationsVerbose(model(), tenants[name], checkTimeout); verdict != porcupine.Ok {
			return &violation{name, verdict, info}
		}
	}
	return nil
}
