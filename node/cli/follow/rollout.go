// Package follow stays with what takes time, an upload or a rollout, and shows how it goes: drawn again
// and again on a terminal, and as lines that are only added to in a pipe.
//
// It changes nothing. It outlasts an election or a node's restart, and if it does give up, or is
// interrupted, its error is a Left. A rollout that ends badly is an Undone.
package follow

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/cli/view"
	"lintel/node/client"
	"lintel/pipeline"
)

const (
	// A rollout is asked after every poll, and every soakPoll once only its soak is left.
	poll     = 150 * time.Millisecond
	soakPoll = time.Second
	// maxSilence is how long the API may be away.
	maxSilence = time.Minute
)

// Undone is a rollout that was rolled back or superseded.
type Undone struct{ ID, State, Reason string }

func (u *Undone) Error() string {
	if u.State == string(pipeline.RolledBack) {
		return fmt.Sprintf("rollout %s was rolled back: %s", u.ID, u.Reason)
	}
	return fmt.Sprintf("rollout %s was superseded: %s", u.ID, u.Reason)
}

// Left is a rollout whose end is not known.
type Left struct {
	ID    string
	Cause error
}

func (l *Left) Error() string {
	return fmt.Sprintf("%v. The rollout goes on: `lintel rollouts follow %s` follows it, and `lintel rollouts abort %[2]s` takes it back", l.Cause, l.ID)
}

// Stretch is how much of a rollout to follow.
type Stretch int

// The stretches.
const (
	Rings Stretch = iota
	RingsAndSoak
	// Soak is for a rollout whose rings have been shown already.
	Soak
)

// Rollout follows r, and returns it as it was last seen.
func Rollout(ctx context.Context, admin *client.Client, out *screen.Screen, r api.Rollout, stretch Stretch) (api.Rollout, error) {
	shown, soak := newDisplay(out, r, stretch), stretch != Rings
	defer func() { shown.finish(r) }()
	for heard := time.Now(); ; {
		shown.update(r)
		// Once it has ended, the API is left to say when every node has acted, and whether that counts as done.
		soaking := soak && r.State == pipeline.Complete && r.Soaking
		decided := r.State.Ended() && !soaking
		latest, err := ask(ctx, admin, r.ID, decided, soak)
		problem, _ := errors.AsType[*client.Problem](err)
		switch {
		case err == nil && decided:
			r = latest
			return r, nil
		case err == nil:
			r, heard = latest, time.Now()
		case problem != nil && problem.Rollout != nil:
			r = *problem.Rollout
			return r, &Undone{ID: r.ID, State: problem.Code, Reason: problem.Detail}
		case ctx.Err() != nil:
		case !client.Passing(err) || time.Since(heard) > maxSilence:
			return r, &Left{r.ID, err}
		}
		pause := poll
		if soaking {
			pause = soakPoll
		}
		select {
		case <-ctx.Done():
			return r, &Left{r.ID, errors.New("stopped following")}
		case <-time.After(pause):
		}
	}
}

func ask(ctx context.Context, admin *client.Client, id string, wait, soak bool) (api.Rollout, error) {
	path := "/v1/rollouts/" + url.PathEscape(id)
	switch {
	case wait && soak:
		return client.Get[api.Rollout](ctx, admin, path+"?wait=good")
	case wait:
		return client.Get[api.Rollout](ctx, admin, path+"?wait=true")
	}
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	return client.Get[api.Rollout](ctx, admin, path)
}

// display shows a rollout's course.
type display struct {
	out *screen.Screen
	// said holds the state that a pipe was last told of each ring, and headline that of the whole.
	said     map[string]string
	state    pipeline.State
	headline screen.Text
}

func newDisplay(out *screen.Screen, r api.Rollout, stretch Stretch) *display {
	d := &display{out: out, said: map[string]string{}}
	if stretch == Soak {
		d.headline = view.View{Screen: out}.Headline(r)
		for _, stage := range r.Stages {
			d.said[stage.Ring] = stage.State
		}
	}
	return d
}

func (d *display) update(r api.Rollout) {
	v := view.View{Screen: d.out, Now: time.Now()}
	if d.out.IsTerminal() {
		d.out.Draw(v.Rollout(r)...)
		return
	}
	if !r.State.Ended() && r.State != d.state {
		d.out.Print(v.Headline(r))
	}
	for _, stage := range r.Stages {
		if stage.State == d.said[stage.Ring] || stage.State == "pending" {
			continue
		}
		d.said[stage.Ring] = stage.State
		if d.out.Print(v.Stage(stage)); stage.State == "failed" {
			d.out.Print(v.Gates(stage)...)
		}
	}
	if headline := v.Headline(r); r.State.Ended() && headline != d.headline {
		d.headline = headline
		d.out.Print(append([]screen.Text{headline}, v.Causes(r)...)...)
	}
	d.state = r.State
}

// finish leaves the last state on a terminal, with no line cut.
func (d *display) finish(r api.Rollout) {
	if d.out.IsTerminal() {
		d.out.Print(view.View{Screen: d.out, Now: time.Now()}.Rollout(r)...)
	} else {
		d.update(r)
	}
}
