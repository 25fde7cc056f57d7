package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
)

func explainCommand() *cli.Command {
	var headers repeated
	return &cli.Command{
		Name: "explain", ArgsUsage: "URL", Before: takes(1, 1),
		Usage:       "show the tenant, route, rules, shard and origin that a request would get",
		UsageText:   "lintel explain https://shop.example.com/cart\nlintel explain -X POST -H 'Cookie: beta=1' --client 203.0.113.7 https://shop.example.com/api/orders",
		Description: "Nothing is sent to an origin. A URL without a scheme is taken to be http. It exits with 0 whatever it finds.",
		Flags: onlineFlags(
			&cli.StringFlag{Name: "X", Aliases: []string{"method"}, Value: "GET", Usage: "the request's `METHOD`"},
			&cli.GenericFlag{Name: "H", Value: &headers, Usage: "a `HEADER` of the request, as 'Name: value'; repeat it for more"},
			&cli.GenericFlag{Name: "header", Value: &headers, Hidden: true},
			&cli.StringFlag{Name: "client", Usage: "the `ADDRESS` that the request comes from", DefaultText: "your own"},
		),
		Action: online(func(s *session) error { return explain(s, headers) }),
	}
}

func explain(s *session, headers []string) error {
	address := s.Args().First()
	if scheme, _, found := strings.Cut(address, "://"); !found || strings.ContainsAny(scheme, "/?") {
		address = "http://" + address
	}
	query := s.query("client")
	query["url"], query["method"], query["header"] = []string{address}, []string{s.String("X")}, headers
	explanation, err := fetch[api.Explanation](s, "/v1/explain?"+query.Encode())
	if err != nil {
		return err
	}
	return s.show(explanation, s.view().Explanation(explanation)...)
}
