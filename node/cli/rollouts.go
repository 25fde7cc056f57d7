package cli

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/screen"
)

func rolloutsCommand() *cli.Command {
	return &cli.Command{
		Name: "rollouts", ArgsUsage: "[ID]", Before: takes(0, 1),
		Usage:     "list rollouts, show one, or steer it",
		UsageText: "lintel rollouts\nlintel rollouts orvrz6akuwcj --json\nlintel rollouts follow",
		Flags:     onlineFlags(pageFlags()...),
		Action:    online(showRollouts),
		Subcommands: []*cli.Command{
			{
				Name: "follow", ArgsUsage: "[ID]", Before: takes(0, 1),
				Usage:       "follow a rollout to its end, as apply does",
				UsageText:   "lintel rollouts follow\nlintel rollouts follow orvrz6akuwcj --soak",
				Description: "Without an ID it follows the latest. It exits with 3 if the rollout is rolled back or superseded.",
				Flags:       onlineFlags(soakFlag()),
				Action:      online(followRollout),
			},
			steerCommand("pause", "hold a rollout in its ring, with its gates still watching"),
			steerCommand("resume", "let a paused rollout go on"),
			steerCommand("abort", "take a rollout back at once, even in its soak"),
		},
	}
}

func steerCommand(verb, usage string) *cli.Command {
	return &cli.Command{
		Name: verb, ArgsUsage: "ID", Before: takes(1, 1),
		Usage: usage, UsageText: "lintel rollouts " + verb + " orvrz6akuwcj",
		Flags:  onlineFlags(),
		Action: online(func(s *session) error { return s.showRollout(http.MethodPost, "/"+verb) }),
	}
}

func (s *session) rolloutPath() string { return "/v1/rollouts/" + url.PathEscape(s.Args().First()) }

func (s *session) showRollout(method, suffix string) error {
	r, err := call[api.Rollout](s, method, s.rolloutPath()+suffix)
	if err != nil {
		return err
	}
	return s.show(r, s.view().RolloutInFull(r)...)
}

func showRollouts(s *session) error {
	if s.Args().Present() {
		return s.showRollout(http.MethodGet, "")
	}
	return listPage(s, "/v1/rollouts"+s.pageQuery(), func(p api.RolloutPage) (string, []screen.Text) { return p.Next, s.view().Rollouts(p.Rollouts) })
}

func followRollout(s *session) error {
	r, err := s.chosenRollout()
	if err != nil {
		return err
	}
	ctx, release := s.interruptible()
	defer release()
	return s.conclude(s.follow(ctx, r, s.stretch()))
}

func (s *session) chosenRollout() (api.Rollout, error) {
	if s.Args().Present() {
		return fetch[api.Rollout](s, s.rolloutPath())
	}
	page, err := fetch[api.RolloutPage](s, "/v1/rollouts?limit=1")
	if err != nil {
		return api.Rollout{}, err
	}
	if len(page.Rollouts) == 0 {
		return api.Rollout{}, errors.New("there is no rollout on record")
	}
	return *page.Rollouts[0], nil
}
