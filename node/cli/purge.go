package cli

import (
	"errors"
	"net/http"
	"strings"

	"github.com/urfave/cli/v2"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/cli/source"
)

func purgeCommand() *cli.Command {
	return &cli.Command{
		Name: "purge", ArgsUsage: "TENANT [PATH...]", Before: takes(1, anyNumber),
		Usage:     "drop a tenant's stored responses on every node",
		UsageText: "lintel purge shop /site.css '/img/*'\nlintel purge shop --tag blue\nlintel purge shop --all",
		Flags: onlineFlags(
			&cli.StringSliceFlag{Name: "tag", Usage: "drop the responses that have this `TAG`; repeat it, or use commas"},
			&cli.BoolFlag{Name: "all", Usage: "drop them all"},
			&cli.StringSliceFlag{Name: "host", Usage: "only those for this `HOST`; repeat it, or use commas"},
		),
		Action: online(purge),
	}
}

func purge(s *session) error {
	name := s.Args().First()
	if err := tenant.CheckName(name); err != nil {
		return err
	}
	request := api.PurgeRequest{Paths: s.Args().Tail(), Tags: s.StringSlice("tag"), All: s.Bool("all"), Hosts: s.StringSlice("host")}
	if request.All == (len(request.Paths)+len(request.Tags) > 0) {
		return usageError(s.Context, errors.New("give paths or --tag, or else --all"), true)
	}
	done, err := submit[api.Purge](s, http.MethodPost, source.Route(name)+"/purge", request)
	if err != nil {
		return err
	}
	lines := []screen.Text{screen.Sprintf("purged %s on %s", name, strings.Join(done.Purged, ", "))}
	if len(done.Lapsed) > 0 {
		lines = append(lines, screen.Sprintf("no word from %s, where it holds since the lease has run out", strings.Join(done.Lapsed, ", ")))
	}
	return s.show(done, lines...)
}
