package cli

import (
	"context"
	"net/http"
	"net/url"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/cli/screen"
	"lintel/node/cli/view"
	"lintel/node/client"
)

// callTimeout outlasts all of the API's own waits, but that for a rollout.
const callTimeout = time.Minute

// session is one run of a command that calls the admin API.
type session struct {
	*cli.Context
	admin *client.Client
	// out takes the answer, and notes what is said beside it.
	out, notes *screen.Screen
}

// online makes an action of what needs a session. The command must have onlineFlags, or client.Flags at least.
func online(action func(*session) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		admin, err := client.From(c)
		if err != nil {
			return unasked{err}
		}
		s := &session{Context: c, admin: admin, out: screen.New(c.App.Writer), notes: screen.New(c.App.ErrWriter)}
		admin.OnStale = sync.OnceFunc(func() {
			s.notes.Linef("warning: the node has no leader, so its answer may lack the latest changes")
		})
		if err := action(s); err != nil {
			return err
		}
		return s.out.Err()
	}
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func onlineFlags(own ...cli.Flag) []cli.Flag {
	return append(append(own, jsonFlag()), client.Flags()...)
}

func pageFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.UintFlag{Name: "limit", Value: 100, Usage: "list this `NUMBER` at most, up to 10000"},
		&cli.StringFlag{Name: "after", Usage: "list what comes after this `ENTRY`, which the page before gives as its last"},
	)
}

func (s *session) view() view.View { return view.View{Screen: s.out, Now: time.Now()} }

// show prints an answer: as it is with --json, and otherwise as lines.
func (s *session) show(answer any, lines ...screen.Text) error {
	if s.Bool("json") {
		return s.out.JSON(answer)
	}
	s.out.Print(lines...)
	return nil
}

// listPage shows a page of a list. layOut gives its lines, and the entry after which more follow, if any do.
func listPage[Page any](s *session, path string, layOut func(Page) (next string, lines []screen.Text)) error {
	page, err := fetch[Page](s, path)
	if err != nil {
		return err
	}
	next, lines := layOut(page)
	if err = s.show(page, lines...); next != "" && !s.Bool("json") {
		s.notes.Linef("there are more: add --after %s", next)
	}
	return err
}

// query passes on those of the flags that were given, even empty: `--selector "$UNSET"` must not mean all.
func (s *session) query(flags ...string) url.Values {
	query := url.Values{}
	for _, name := range flags {
		if s.IsSet(name) {
			query.Set(name, s.String(name))
		}
	}
	return query
}

func (s *session) pageQuery(flags ...string) string {
	query := s.query(append(flags, "after")...)
	query.Set("limit", strconv.FormatUint(uint64(s.Uint("limit")), 10))
	return "?" + query.Encode()
}

// interruptible ends at the first Ctrl-C, and lets a second end the process.
func (s *session) interruptible() (context.Context, func()) {
	ctx, release := signal.NotifyContext(s.Context.Context, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, release)
	return ctx, release
}

func fetch[T any](s *session, path string) (T, error) { return call[T](s, http.MethodGet, path) }

func call[T any](s *session, method, path string) (T, error) {
	ctx, cancel := context.WithTimeout(s.Context.Context, callTimeout)
	defer cancel()
	return client.Send[T](ctx, s.admin, method, path, nil)
}

func submit[T, Body any](s *session, method, path string, body Body) (T, error) {
	ctx, cancel := context.WithTimeout(s.Context.Context, callTimeout)
	defer cancel()
	return client.SendJSON[T](ctx, s.admin, method, path, body)
}
