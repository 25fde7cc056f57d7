package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/follow"
	"lintel/node/cli/screen"
	"lintel/node/cli/source"
	"lintel/node/cli/view"
	"lintel/node/client"
	"lintel/pipeline"
)

// change is a call that starts a rollout.
type change struct {
	// subject is what to call it.
	subject      string
	method, path string
	query        url.Values
	body         io.Reader
	// step is what the body is made of, if that is the user's files.
	step *source.Step
}

func soakFlag() cli.Flag {
	return &cli.BoolFlag{Name: "soak", Usage: "follow the soak too, until the change is last known good"}
}

func changeFlags(own ...cli.Flag) []cli.Flag {
	return onlineFlags(append(own,
		&cli.BoolFlag{Name: "no-wait", Usage: "start the rollout, and do not follow it"},
		soakFlag(),
		&cli.BoolFlag{Name: "expect-errors", Usage: "let the tenant's own answers get worse, as with a maintenance page"},
		&cli.BoolFlag{Name: "dry-run", Usage: "print the plan, and change nothing"},
	)...)
}

func confirmFlag() cli.Flag {
	return &cli.UintFlag{Name: "confirm", Usage: "the `NUMBER` of tenants that it deletes, if they are many", DefaultText: "none"}
}

// progress is where a rollout is drawn: out of the way of JSON.
func (s *session) progress() *screen.Screen {
	if s.Bool("json") {
		return s.notes
	}
	return s.out
}

// carryOut makes changes one after another, and stops at the first that is refused or does not complete.
func (s *session) carryOut(changes ...change) error {
	if s.Bool("no-wait") && s.Bool("soak") {
		return usageError(s.Context, errors.New("--no-wait and --soak cannot go together"), true)
	}
	ctx, release := s.interruptible()
	defer release()
	if s.Bool("dry-run") {
		return s.plan(ctx, changes)
	}
	// The earlier ones soak while the later ones roll out.
	var soaking []api.Rollout
	for i, c := range changes {
		r, err := s.begin(ctx, c)
		if err != nil {
			return err
		}
		stretch, later := s.stretch(), s.Bool("soak") && i < len(changes)-1
		if later {
			stretch = follow.Rings
		}
		if r, err = s.follow(ctx, r, stretch); later && err == nil {
			soaking = append(soaking, r)
		} else if err := s.conclude(r, err); err != nil {
			return err
		}
	}
	for _, r := range soaking {
		if err := s.conclude(s.follow(ctx, r, follow.Soak)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) begin(ctx context.Context, c change) (api.Rollout, error) {
	r, err := send[api.Rollout](ctx, s, c, false)
	if err != nil {
		return r, err
	}
	s.tellOfSkipped(c, r.Skipped, r.Errors)
	if !r.Changed {
		s.progress().Linef("%s: unchanged", c.subject)
	} else if s.Bool("no-wait") {
		s.progress().Print(view.View{Screen: s.progress()}.Headline(r))
	}
	return r, nil
}

func (s *session) stretch() follow.Stretch {
	if s.Bool("soak") {
		return follow.RingsAndSoak
	}
	return follow.Rings
}

// follow has nothing to do for what is unchanged, unless an earlier rollout still carries that.
func (s *session) follow(ctx context.Context, r api.Rollout, stretch follow.Stretch) (api.Rollout, error) {
	if s.Bool("no-wait") || !r.Changed && r.State == pipeline.Complete && (stretch == follow.Rings || !r.Soaking) {
		return r, nil
	}
	latest, err := follow.Rollout(ctx, s.admin, s.progress(), r, stretch)
	latest.Changed, latest.Skipped, latest.Errors = r.Changed, r.Skipped, r.Errors
	return latest, err
}

// conclude prints a rollout's JSON however it has ended.
func (s *session) conclude(r api.Rollout, err error) error { return cmp.Or(err, s.show(r)) }

func (s *session) plan(ctx context.Context, changes []change) error {
	pending := false
	for i, c := range changes {
		plan, err := send[api.Plan](ctx, s, c, true)
		if err != nil && pending && ExitCode(err) == exitFailed {
			return fmt.Errorf("%w\na plan judges each change against the cluster as it is, without those above; `lintel validate` judges files together", err)
		} else if err != nil {
			return err
		}
		lines := s.view().Plan(plan)
		if !plan.Changed {
			lines = []screen.Text{screen.Sprintf("%s: unchanged", c.subject)}
		} else if i < len(changes)-1 {
			lines = append(lines, "")
		}
		if err := s.show(plan, lines...); err != nil {
			return err
		}
		s.tellOfSkipped(c, plan.Skipped, plan.Errors)
		pending = pending || plan.Changed
	}
	return nil
}

func send[T any](ctx context.Context, s *session, c change, dryRun bool) (T, error) {
	query, _ := url.ParseQuery(c.query.Encode()) // a copy, and never nil
	if s.Bool("expect-errors") {
		query.Set("expect", "errors")
	}
	if dryRun {
		query.Set("dry_run", "true")
	}
	if c.step != nil && c.step.Streams() {
		defer follow.Upload(s.progress(), c.step.Progress)()
	}
	answer, err := client.Send[T](ctx, s.admin, c.method, c.path+"?"+query.Encode(), c.body)
	problem, _ := errors.AsType[*client.Problem](err)
	switch {
	case err != nil && ctx.Err() != nil && !dryRun:
		err = unasked{errors.New("stopped before the answer came. If the change was taken, it goes on, and `lintel rollouts` lists it")}
	case err == nil || c.step == nil:
	case c.step.Err() != nil:
		err = c.step.Err()
	case problem != nil && len(problem.Errors) > 0 && problem.Code != "breaks_tenants": // whose mistakes are in other documents
		err = mistaken{fmt.Errorf("%s: refused, and not stored", c.subject), c.step.Locate(problem.Errors)}
	case problem != nil:
		err = fmt.Errorf("%s: %w", c.subject, err)
	}
	return answer, err
}
