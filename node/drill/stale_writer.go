package drill

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

const laterChanges = 10

func staleWriter() Drill {
	return Drill{
		Name:      "stale-writer",
		After:     "AWS, October 2025",
		Story:     "A leader is paused mid-rollout and wakes many changes later.",
		Passes:    "Its stale writes are refused.",
		nodes:     slices.Repeat([]fleet.Spec{{Workers: 1}}, 3),
		anyVictim: true,
		script:    playStaleWriter,
	}
}

func playStaleWriter(ctx context.Context, r *Run) error {
	sleeper, err := r.Fleet.Leader(ctx)
	if err != nil {
		return err
	}
	r.API = sleeper.API
	stale, err := r.Origin("stale")
	if err != nil {
		return err
	}
	rollout, err := startBaking(ctx, r, stale)
	if err != nil {
		return err
	}
	base, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}
	write, err := holdWrite(ctx, sleeper, r.Victim, base.Revision, r.Victim.Document(stale, Field{"labels", `{"edit": "late"}`}))
	if err != nil {
		return err
	}
	defer write.conn.Close()
	r.Say("The leader, %v, is steering revision %d of %v, and has begun to read an edit of it, with If-Match.", sleeper, base.Revision, r.Victim)

	sleeper.PauseNodeProcess()
	r.Broke("Its `lintel node` freezes. The rest of the edit arrives, and waits in its socket.")
	if err := write.finish(); err != nil {
		return err
	}
	heir, err := r.Fleet.Leader(ctx)
	if err != nil {
		return err
	}
	r.Detected("The others elect %v.", heir)
	r.API = heir.API
	inherited, err := client.Get[api.Rollout](ctx, r.API, "/v1/rollouts/"+rollout.ID)
	if err != nil {
		return err
	}
	newest, err := changeManyTimes(ctx, r)
	if err != nil {
		return err
	}
	latest, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}
	r.CheckFault("The leader was deposed mid-rollout, and missed many changes", inherited.State == "running" && latest.Complete >= base.Revision+laterChanges,
		"%v took over a rollout that was %s in %s, and went from revision %d to %d", heir, inherited.State, inherited.Stage, base.Revision, latest.Complete)
	return wake(ctx, r, sleeper, write, rollout.ID, newest)
}

// changeManyTimes waits only for the last change, and returns its origin.
func changeManyTimes(ctx context.Context, r *Run) (origin *Origin, err error) {
	var rollout api.Rollout
	for i := range laterChanges {
		if origin, err = r.Origin(fmt.Sprint("green-", i+1)); err != nil {
			return nil, err
		}
		if rollout, err = r.Put(ctx, r.Victim, origin); err != nil {
			return nil, err
		}
	}
	if rollout, err = r.AwaitEnd(ctx, rollout.ID); err == nil {
		r.Say("%v gets %d more changes. The rollout of the last is %s", r.Victim, laterChanges, ending(rollout))
	}
	return origin, err
}

// wake resumes the old leader, and checks that neither its edit nor its rollout comes to anything.
func wake(ctx context.Context, r *Run, sleeper *fleet.Node, write heldWrite, rollout string, newest *Origin) error {
	awake := r.Fleet.Running()
	earlier, err := eventsOf(ctx, r.API, rollout)
	if err != nil {
		return err
	}
	woke := time.Now()
	sleeper.Resume()
	r.Say("%v wakes. As far as it knows it leads, its rollout is due to go on, and the edit is of the newest revision.", sleeper)
	problem, err := write.answer()
	if err != nil {
		return err
	}
	r.Check("The edit that it had in hand is refused", problem != nil && problem.Status == http.StatusPreconditionFailed, "%s", verdict(problem))

	if err := r.AwaitServed(ctx, r.Victim, newest, sleeper); err != nil {
		return err
	}
	caughtUp := r.Recovered("%v has caught up, and serves %v from %s.", sleeper, r.Victim, newest.Name)
	if err := r.Watch(ctx, aftermath); err != nil {
		return err
	}
	old, err := client.Get[api.Rollout](ctx, sleeper.API, "/v1/rollouts/"+rollout)
	if err != nil {
		return err
	}
	later, err := eventsOf(ctx, sleeper.API, rollout)
	if err != nil {
		return err
	}
	r.Check("Its rollout goes no further", old.State == "superseded" && slices.Equal(later, earlier), "%v has it as %s, with the events %s", sleeper, old.State, list(later))
	visits := r.Visits().Of(r.Victim)
	visits = slices.Concat(visits.On(awake...).Since(woke), visits.On(sleeper).Since(caughtUp))
	r.Check("Visitors keep the newest revision", visits.allFrom(newest), "%s", visits.origins())
	return nil
}

// eventsOf returns the types of a rollout's events.
func eventsOf(ctx context.Context, c *client.Client, rollout string) (types []string, err error) {
	for event, err := range c.PastEvents(ctx, "") {
		if err != nil {
			return nil, err
		}
		if event.Rollout == rollout {
			types = append(types, event.Type)
		}
	}
	return types, nil
}

// heldWrite is a PUT that a node has begun to handle, and whose body is still to come.
type heldWrite struct {
	conn    net.Conn
	replies *bufio.Reader
	body    string
}

// holdWrite begins an edit of one revision. The node's "100 Continue" is the proof that it has it in hand.
func holdWrite(ctx context.Context, n *fleet.Node, t *Tenant, revision uint64, document string) (heldWrite, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Admin)
	if err != nil {
		return heldWrite{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	w := heldWrite{conn, bufio.NewReader(conn), document}
	if _, err := fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: %s\r\nIf-Match: \"%d\"\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", t.Path(), n.Admin, revision, len(document)); err != nil {
		return w, err
	}
	problem, err := w.answer()
	if problem != nil {
		return w, problem
	}
	return w, err
}

func (w heldWrite) finish() error {
	_, err := io.WriteString(w.conn, w.body)
	return err
}

// answer reads the node's next reply, and returns nil if that is no refusal.
func (w heldWrite) answer() (*client.Problem, error) {
	if err := w.conn.SetReadDeadline(time.Now().Add(fleet.Patience)); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(w.replies, nil)
	if err != nil {
		return nil, fmt.Errorf("the edit got no answer: %w", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode < http.StatusMultipleChoices {
		return nil, nil
	}
	var problem client.Problem
	return &problem, json.NewDecoder(reply.Body).Decode(&problem)
}
