package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/pipeline"
	"lintel/raftfsm"
)

func tokenCommand() *cli.Command {
	list := online(func(s *session) error {
		return listPage(s, "/v1/tokens"+s.pageQuery(), func(p api.TokenPage) (string, []screen.Text) { return p.Next, s.view().Tokens(p.Tokens) })
	})
	return &cli.Command{
		Name: "token", Before: takes(0, 0),
		Usage:     "create, list or revoke tokens for the admin API",
		UsageText: "lintel token create ci --role write --expires 720h\nlintel token list",
		Flags:     onlineFlags(pageFlags()...),
		Action:    list,
		Subcommands: []*cli.Command{
			createTokenCommand(),
			{Name: "list", Before: takes(0, 0), Usage: "list tokens, without their secrets", UsageText: "lintel token list --json", Flags: onlineFlags(pageFlags()...), Action: list},
			{
				Name: "revoke", ArgsUsage: "NAME", Before: takes(1, 1),
				Usage: "end a token at once", UsageText: "lintel token revoke ci",
				Flags: onlineFlags(),
				Action: online(func(s *session) error {
					token, err := call[api.Token](s, http.MethodDelete, "/v1/tokens/"+url.PathEscape(s.Args().First()))
					if err != nil {
						return err
					}
					return s.show(token, screen.Sprintf("revoked %s", token.Name))
				}),
			},
		},
	}
}

func createTokenCommand() *cli.Command {
	scope := func(name, usage string) cli.Flag { return &cli.StringSliceFlag{Name: name, Usage: usage} }
	return &cli.Command{
		Name: "create", ArgsUsage: "NAME", Before: takes(1, 1),
		Usage: "make a token, and print its secret, this once",
		UsageText: "lintel token create ci --role write --expires 720h > ci.token\n" +
			"lintel token create web-team --role write --tenant 'web-*' --host '*.example.com'",
		Description: "With --tenant the token is held to a scope. Each flag of a scope may be repeated, or take commas.",
		Flags: onlineFlags(
			&cli.StringFlag{Name: "role", Value: string(raftfsm.Reader), Usage: "its `ROLE`: read, write or admin"},
			&cli.StringFlag{Name: "expires", Usage: "`WHEN` it ends: a duration such as 720h, or a time such as 2030-01-31T12:00:00Z", DefaultText: "never"},
			scope("tenant", "`NAME` of a tenant that it is held to, or a prefix and *"),
			scope("host", "`HOST` that its tenants may have, or *. and a suffix"),
			scope("origin", "`NETWORK` in which its tenants' origins may be; public by default"),
			scope("profile", "`NAME` of a profile that they may use"),
			scope("certificate", "`NAME` of a shared certificate that they may use"),
			scope("dataset", "`NAME` of a dataset that they may use"),
		),
		Action: online(createToken),
	}
}

func createToken(s *session) error {
	request := api.TokenRequest{Name: s.Args().First(), Role: raftfsm.Role(s.String("role"))}
	if when := s.String("expires"); s.IsSet("expires") {
		life, notDuration := time.ParseDuration(when)
		end, notTime := time.Parse(time.RFC3339, when)
		if (notDuration != nil || life <= 0) && (notTime != nil || end.IsZero()) {
			return fmt.Errorf("--expires %q: give a duration above zero, such as 720h, or a time such as 2030-01-31T12:00:00Z", when)
		}
		request.ExpiresIn, request.Expires = pipeline.Duration(life), end
	}
	if s.IsSet("tenant") {
		request.Scope = &raftfsm.Scope{
			Tenants: s.StringSlice("tenant"), Hosts: s.StringSlice("host"), Origins: []string{"public"},
			Profiles: s.StringSlice("profile"), Certificates: s.StringSlice("certificate"), Datasets: s.StringSlice("dataset"),
		}
		if s.IsSet("origin") {
			request.Origins = s.StringSlice("origin")
		}
	} else if slices.ContainsFunc([]string{"host", "origin", "profile", "certificate", "dataset"}, s.IsSet) {
		return usageError(s.Context, errors.New("a scope needs --tenant; '*' stands for all"), true)
	}
	token, err := submit[api.Token](s, http.MethodPost, "/v1/tokens", request)
	if err != nil {
		return err
	}
	if s.out.IsTerminal() {
		s.notes.Linef("This is the secret of the %s token %s. It is not shown again.", token.Role, token.Name)
	}
	return s.show(token, screen.Sprintf("%s", token.Secret))
}
