package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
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
	// leaveCallTimeout outlasts the API's own wait for a removal.
	leaveCallTimeout = time.Minute
	maxNodeBody      = 1 << 20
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
		Action: leave,
	}
}

func leave(c *cli.Context) error {
	admin, err := client.From(c)
	if err != nil {
		return err
	}
	name := c.String("node")
	if !c.IsSet("node") {
		var node api.Node
		if err := askFor(c.Context, admin, http.MethodGet, "/v1/node", &node); err != nil {
			return err
		}
		name = node.Name
	} else if name == "" {
		return usageError(c, fmt.Errorf("--node %q names no node", name), true)
	}
	path := "/v1/cluster/nodes/" + url.PathEscape(name)
	grace, err := graceOf(c, admin)
	if err != nil {
		return err
	}
	// A node that may not leave is not to be left drained.
	if err := askFor(c.Context, admin, http.MethodDelete, path+"?dry_run=true", &api.Removal{}); err != nil {
		return err
	}
	if err := askFor(c.Context, admin, http.MethodPost, path+"/drain", &api.Member{}); err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "drained %s; waiting %v for its traffic to move\n", name, grace)
	time.Sleep(grace)
	if err := askFor(c.Context, admin, http.MethodDelete, path, &api.Removal{}); err != nil {
		return fmt.Errorf("%s is drained, but not known to be removed: %w", name, err)
	}
	_, err = fmt.Fprintln(c.App.Writer, "removed", name)
	return err
}

func graceOf(c *cli.Context, admin *client.Client) (time.Duration, error) {
	if c.IsSet("grace") {
		return c.Duration("grace"), nil
	}
	var policy api.Policy
	if err := askFor(c.Context, admin, http.MethodGet, "/v1/policy", &policy); err != nil || policy.DNS == nil {
		return defaultGrace, err
	}
	return min(max(time.Duration(policy.DNS.TTL), defaultGrace), maxTTLGrace), nil
}

func askFor[T any](ctx context.Context, admin *client.Client, method, path string, answer *T) error {
	ctx, cancel := context.WithTimeout(ctx, leaveCallTimeout)
	defer cancel()
	response, err := admin.Do(ctx, method, path, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxNodeBody)).Decode(answer); err != nil {
		return fmt.Errorf("cannot read the answer to %s %s: %w", method, path, err)
	}
	return nil
}
