package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/credential"
	"lintel/node/datadir"
	"lintel/node/upgrade"
	"lintel/raftfsm"
)

const (
	upgradePoll = 200 * time.Millisecond
	// upgradeSilence is how long the admin API may be away, as it is while its own node changes builds.
	upgradeSilence = time.Minute
)

func upgradeCommand() *cli.Command {
	return &cli.Command{
		Name:  "upgrade",
		Usage: "move a running node, or a whole cluster, to a new build",
		UsageText: "lintel upgrade --data-dir n1 --binary ./lintel-new\n" +
			"lintel upgrade --cluster --data-dir /var/lib/lintel\nlintel upgrade --cluster --abort",
		Description: "With --cluster, first put the new build on every machine, at the path that its node was started from.\n" +
			"Unless a token is given, it is the one in --data-dir.",
		Flags: append([]cli.Flag{
			dataDirFlag(),
			&cli.StringFlag{Name: "binary", Usage: "`PATH` of the new build", DefaultText: "this program"},
			&cli.BoolFlag{Name: "cluster", Usage: "upgrade every node, ring by ring, through the admin API"},
			&cli.BoolFlag{Name: "follow", Usage: "with --cluster: follow the latest upgrade, and begin none"},
			&cli.BoolFlag{Name: "abort", Usage: "with --cluster: stop the running upgrade, and take its nodes back"},
		}, client.Flags()...),
		Action: runUpgrade,
	}
}

// introduceCommand is how a running node asks a new build about itself.
func introduceCommand() *cli.Command {
	return &cli.Command{
		Name: "introduce", Hidden: true, Flags: []cli.Flag{dataDirFlag()},
		Action: func(c *cli.Context) error { return upgrade.Introduce(c.String("data-dir"), c.App.Writer) },
	}
}

func runUpgrade(c *cli.Context) error {
	if (c.Bool("follow") || c.Bool("abort")) && (!c.Bool("cluster") || c.IsSet("binary")) {
		return usageError(c, errors.New("--follow and --abort go with --cluster, and without --binary"), true)
	}
	own, err := os.Executable()
	if err != nil {
		return err
	}
	binary, err := filepath.Abs(cmp.Or(c.String("binary"), own))
	if err != nil {
		return err
	}
	if !c.Bool("cluster") {
		return upgrade.Local(c.Context, c.String("data-dir"), binary, c.App.Writer)
	}
	admin, err := clientNear(c)
	if err != nil {
		return err
	}
	var u clusterUpgrade
	switch {
	case c.Bool("abort"):
		err = u.fetch(c.Context, admin, http.MethodPost, "/v1/upgrade/abort", nil)
	case c.Bool("follow"):
		err = u.fetch(c.Context, admin, http.MethodGet, "/v1/upgrade", nil)
	default:
		err = u.begin(c.Context, admin, binary)
	}
	if err == nil {
		err = u.follow(c.Context, admin, c.App.Writer)
	}
	if err == nil && u.State != raftfsm.UpgradeComplete && !c.Bool("abort") {
		err = undone{fmt.Errorf("the upgrade was rolled back: %s", u.Reason)}
	}
	return err
}

// clientNear is client.From, but for falling back on the token in the data directory, as a node does.
func clientNear(c *cli.Context) (*client.Client, error) {
	token, err := client.Token(c)
	if token == "" && err == nil {
		if token, err = credential.ReadFile(filepath.Join(c.String("data-dir"), datadir.TokenFile)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	return client.New(c.String("admin"), token, c.String("admin-ca"))
}

type clusterUpgrade struct{ api.Upgrade }

func (u *clusterUpgrade) begin(ctx context.Context, admin *client.Client, binary string) error {
	file, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer file.Close()
	digest, err := upgrade.Digest(file)
	if err != nil {
		return err
	}
	return u.fetch(ctx, admin, http.MethodPost, "/v1/upgrade", strings.NewReader(fmt.Sprintf(`{"sha256": %q}`, digest)))
}

func (u *clusterUpgrade) fetch(ctx context.Context, admin *client.Client, method, path string, body io.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, upgradeSilence)
	defer cancel()
	latest, err := client.Send[api.Upgrade](ctx, admin, method, path, body)
	if err == nil {
		u.Upgrade = latest
	}
	return err
}

// follow prints each step, and returns when the upgrade has ended.
func (u *clusterUpgrade) follow(ctx context.Context, admin *client.Client, out io.Writer) error {
	id, shown := u.ID, map[string]raftfsm.UpgradeState{}
	for answered := time.Now(); u.ID == id; {
		for _, n := range u.Nodes {
			if n.State != cmp.Or(shown[n.Name], raftfsm.NodeWaiting) {
				shown[n.Name] = n.State
				fmt.Fprintf(out, "%s (%s): %s\n", n.Name, n.Ring, n.State)
			}
		}
		if u.State == raftfsm.UpgradeComplete || u.State == raftfsm.UpgradeUndone {
			fmt.Fprintf(out, "the upgrade %s is %s\n", id, u.State)
			return nil
		}
		time.Sleep(upgradePoll)
		if err := u.fetch(ctx, admin, http.MethodGet, "/v1/upgrade", nil); err == nil {
			answered = time.Now()
		} else if time.Since(answered) > upgradeSilence {
			return fmt.Errorf("%w. The upgrade goes on: follow it through another node, with --follow", err)
		}
	}
	return fmt.Errorf("the upgrade %s has ended, and another has begun: /v1/events tells how", id)
}
