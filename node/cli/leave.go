package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/client"
)

const (
	// defaultGrace is long enough for most load balancers to act on a failing health check.
	defaultGrace = 30 * time.Second
	// maxTTLGrace bounds how far the TTL of DNS lengthens it.
	maxTTLGrace = 5 * time.Minute
)

func leaveCommand() *cli.Command {
	return &cli.Command{
		Name:      "leave",
		Usage:     "drain a node, and then remove it from its cluster",
		UsageText: "lintel leave --admin 127.0.0.1:7400\nlintel leave --node n3 --grace 0s",
		Flags: append(client.Flags(),
			&cli.StringFlag{Name: "node", EnvVars: variable("node"), Usage: "`NAME` of the node that is to leave", DefaultText: "the one at --admin"},
			&cli.DurationFlag{Name: "grace", EnvVars: variable("grace"), Usage: "`TIME` for traffic to move away, between the drain and the removal", Value: defaultGrace, DefaultText: "30s, or the TTL of DNS if that is longer"},
		),
		Action: online(leave),
	}
}

func leave(s *session) error {
	name := s.String("node")
	if !s.IsSet("node") {
		node, err := fetch[api.Node](s, "/v1/node")
		if err != nil {
			return err
		}
		name = node.Name
	} else if name == "" {
		return usageError(s.Context, fmt.Errorf("--node %q names no node", name), true)
	}
	path := "/v1/cluster/nodes/" + url.PathEscape(name)
	grace, err := graceOf(s)
	if err != nil {
		return err
	}
	// A node that may not leave is not to be left drained.
	if _, err := call[api.Removal](s, http.MethodDelete, path+"?dry_run=true"); err != nil {
		return err
	}
	if _, err := call[api.Member](s, http.MethodPost, path+"/drain"); err != nil {
		return err
	}
	s.out.Linef("drained %s; waiting %v for its traffic to move", name, grace)
	time.Sleep(grace)
	if _, err := call[api.Removal](s, http.MethodDelete, path); err != nil {
		return fmt.Errorf("%s is drained, but not known to be removed: %w", name, err)
	}
	s.out.Linef("removed %s", name)
	return nil
}

func graceOf(s *session) (time.Duration, error) {
	if s.IsSet("grace") {
		return s.Duration("grace"), nil
	}
	policy, err := fetch[api.Policy](s, "/v1/policy")
	if err != nil || policy.DNS == nil {
		return defaultGrace, err
	}
	return min(max(time.Duration(policy.DNS.TTL), defaultGrace), maxTTLGrace), nil
}
