package cli

import (
	"net/http"
	"net/url"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/screen"
)

func nodesCommand() *cli.Command {
	return &cli.Command{
		Name: "nodes", Before: takes(0, 0),
		Usage:     "list the cluster's nodes, or take one out of traffic",
		UsageText: "lintel nodes\nlintel nodes drain n3",
		Flags:     onlineFlags(),
		Action: online(func(s *session) error {
			cluster, err := fetch[api.Cluster](s, "/v1/cluster")
			if err != nil {
				return err
			}
			return s.show(cluster, s.view().Nodes(cluster)...)
		}),
		Subcommands: []*cli.Command{
			drainCommand("drain", http.MethodPost, "take a node out of traffic, while it stays a member"),
			drainCommand("undrain", http.MethodDelete, "put a drained node back"),
		},
	}
}

func drainCommand(verb, method, usage string) *cli.Command {
	return &cli.Command{
		Name: verb, ArgsUsage: "NODE", Before: takes(1, 1),
		Usage: usage, UsageText: "lintel nodes " + verb + " n3",
		Flags: onlineFlags(),
		Action: online(func(s *session) error {
			member, err := call[api.Member](s, method, "/v1/cluster/nodes/"+url.PathEscape(s.Args().First())+"/drain")
			if err != nil {
				return err
			}
			return s.show(member, screen.Sprintf("%sed %s", verb, member.Name))
		}),
	}
}
