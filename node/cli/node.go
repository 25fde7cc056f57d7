package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"lintel/node"
	"lintel/node/client"
	"lintel/node/runner"
	"lintel/node/service"
	"lintel/node/upgrade"
	"lintel/raftfsm"
)

// minDefaultWorkers keeps shards worth having on a machine with few cores.
const minDefaultWorkers = 8

func nodeCommand() *cli.Command {
	secret, secretFile := secretFlags("secret", "that all nodes share")
	return &cli.Command{
		Name:  "node",
		Usage: "run a node: found a cluster, or join one",
		UsageText: "lintel node --data-dir n1\n" +
			"lintel node --data-dir n2 --join 127.0.0.1:7401",
		Description: "Addresses left at their defaults step up together by 10 while one is taken, and are kept for the next start.",
		Flags: []cli.Flag{
			dataDirFlag(),
			&cli.StringSliceFlag{Name: "join", EnvVars: variable("join"), Usage: "cluster `ADDRESS` of any member; repeat it, or use commas"},
			&cli.StringFlag{Name: "name", EnvVars: variable("name"), Usage: "the `NAME` that people see", DefaultText: "generated, then kept"},
			addressFlag("http", "plain traffic", node.DefaultHTTPPort),
			addressFlag("https", "TLS traffic", node.DefaultHTTPSPort),
			addressFlag("admin", "the admin API; off loopback it needs a token", node.DefaultAdminPort),
			addressFlag("cluster", "other nodes, TCP and UDP; off loopback it needs a secret", node.DefaultClusterPort),
			&cli.StringFlag{Name: "admin-token", EnvVars: variable("admin-token"), Usage: "`TOKEN` that the admin API asks for: 32 characters or more", DefaultText: "admin-token in the data directory, or none"},
			&cli.StringFlag{Name: "admin-token-file", EnvVars: variable("admin-token-file"), Usage: "`FILE` that holds it, which keeps it out of process listings"},
			&cli.StringFlag{Name: "admin-tls-cert", EnvVars: variable("admin-tls-cert"), Usage: "PEM `FILE` of the admin API's certificate; it is read again when it changes"},
			&cli.StringFlag{Name: "admin-tls-key", EnvVars: variable("admin-tls-key"), Usage: "PEM `FILE` of its key"},
			&cli.StringFlag{Name: "advertise", EnvVars: variable("advertise"), Usage: "`ADDRESS` at which other nodes reach --cluster", DefaultText: "--cluster"},
			&cli.StringFlag{Name: "dns", EnvVars: variable("dns"), Usage: "answer DNS for the policy's name at `ADDRESS`, UDP and TCP"},
			&cli.StringSliceFlag{Name: "public-ip", EnvVars: variable("public-ip"), Usage: "`IP` at which visitors reach this node; repeat it, or use commas", DefaultText: "that of --http, if it is public"},
			secret,
			secretFile,
			&cli.IntFlag{Name: "workers", EnvVars: variable("workers"), Usage: "`NUMBER` of worker processes", Value: max(minDefaultWorkers, runtime.NumCPU())},
			&cli.IntFlag{Name: "runners", EnvVars: variable("runners"), Usage: "most processes for edge actions, a `NUMBER`", Value: runner.DefaultPoolSize},
			&cli.StringFlag{Name: "tenant-memory", EnvVars: variable("tenant-memory"), Usage: "`SIZE` of the memory that all workers together keep loaded tenants in", Value: "128MiB"},
			&cli.StringFlag{Name: "response-cache-disk", EnvVars: variable("response-cache-disk"), Usage: "`SIZE` of the disk that stored responses may take, or 0 for none", Value: "1GiB"},
			&cli.StringFlag{Name: "response-cache-memory", EnvVars: variable("response-cache-memory"), Usage: "`SIZE` of the memory that all workers together keep stored responses in, or 0 for none", Value: "256MiB"},
			&cli.StringFlag{Name: "pool", EnvVars: variable("pool"), Usage: "`POOL` to serve in: primary, or fallback, which runs only what has long been good", Value: string(raftfsm.PrimaryPool)},
			&cli.BoolFlag{Name: "witness", EnvVars: variable("witness"), Usage: "only vote: no workers, and no ports for traffic"},
			&cli.StringFlag{Name: "region", EnvVars: variable("region"), Usage: "the `REGION` that this node is in"},
			&cli.StringFlag{Name: "zone", EnvVars: variable("zone"), Usage: "its `ZONE`; voters and rings are spread over zones"},
			&cli.StringSliceFlag{Name: "trusted-proxies", EnvVars: variable("trusted-proxies"), Usage: "`CIDRS` whose X-Forwarded-* and PROXY headers are believed"},
			&cli.BoolFlag{Name: "proxy-protocol", EnvVars: variable("proxy-protocol"), Usage: "take PROXY headers, v1 and v2, from --trusted-proxies"},
			&cli.StringFlag{Name: "access-log", EnvVars: variable("access-log"), Usage: "write a JSON line for each request to `FILE`, or - for standard output"},
			&cli.BoolFlag{Name: "allow-faults", EnvVars: variable("allow-faults"), Usage: "for drills: let a tenant's fault field crash, hang or exhaust this node's processes"},
			&cli.BoolFlag{Name: "verbose", EnvVars: variable("verbose"), Usage: "also log what Raft, gossip and rollouts do"},
		},
		Action: runNode,
	}
}

func runNode(c *cli.Context) error {
	level := slog.LevelInfo
	if c.Bool("verbose") {
		level = slog.LevelDebug
	}
	log := slog.New(slog.NewTextHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: level}))
	if service.IsFirst() {
		return runAsFirst(c, log)
	}
	trusted, err := parseNetworks(c.StringSlice("trusted-proxies"))
	if err != nil {
		return fmt.Errorf("--trusted-proxies: %w", err)
	}
	if n := c.Int("runners"); n < 1 || n > runner.MaxPoolSize {
		return fmt.Errorf("--runners %d: give a number from 1 to %d", n, runner.MaxPoolSize)
	}
	tenantMemory, err := parseSize(c.String("tenant-memory"))
	if err != nil {
		return fmt.Errorf("--tenant-memory: %w", err)
	}
	responseDisk, err := parseSizeOrZero(c.String("response-cache-disk"))
	if err != nil {
		return fmt.Errorf("--response-cache-disk: %w", err)
	}
	responseMemory, err := parseSizeOrZero(c.String("response-cache-memory"))
	if err != nil {
		return fmt.Errorf("--response-cache-memory: %w", err)
	}
	publicIPs, err := parsePublicIPs(list(c, "public-ip"))
	if err != nil {
		return err
	}
	luggage := upgrade.Unpack()
	adminToken, err := client.Token(c)
	if err != nil && luggage.AdminToken != "" {
		adminToken = luggage.AdminToken
	} else if err != nil {
		return err
	}
	secret, err := readSecret(c, "secret")
	if err != nil && luggage.Secret != "" {
		secret = luggage.Secret
	} else if err != nil {
		return err
	}
	accessLog := c.String("access-log")
	if accessLog != "" && accessLog != "-" {
		if accessLog, err = filepath.Abs(accessLog); err != nil {
			return err
		}
	}
	out := c.App.Writer
	if accessLog == "-" {
		out = c.App.ErrWriter // standard output is then nothing but JSON lines
	}
	ctx, release := untilStoppedOrRestarted(c)
	defer release()
	return node.Run(ctx, node.Config{
		DataDir:   c.String("data-dir"),
		Name:      c.String("name"),
		Region:    c.String("region"),
		Zone:      c.String("zone"),
		Addresses: node.Addresses{HTTP: c.String("http"), HTTPS: c.String("https"), Admin: c.String("admin"), Cluster: c.String("cluster")},
		Advertise: c.String("advertise"),
		Join:      list(c, "join"),
		Workers:   c.Int("workers"),
		Secret:    secret,
		Witness:   c.Bool("witness"),
		Pool:      raftfsm.Pool(c.String("pool")),

		DNS:       c.String("dns"),
		PublicIPs: publicIPs,

		Runners:        c.Int("runners"),
		TenantMemory:   tenantMemory,
		ResponseDisk:   responseDisk,
		ResponseMemory: responseMemory,
		TrustedProxies: trusted,
		ProxyProtocol:  c.Bool("proxy-protocol"),
		AccessLog:      accessLog,
		AllowFaults:    c.Bool("allow-faults"),
		AdminAccess:    node.AdminAccess{Token: adminToken, CertFile: c.String("admin-tls-cert"), KeyFile: c.String("admin-tls-key")},

		Luggage:    luggage,
		NextSignal: func() (context.Context, func()) { return untilStopped(c) },

		Supervisor: service.NewNotifier(log),

		Out: out,
		Log: log,
	})
}

// untilStoppedOrRestarted also ends on SIGUSR2, by which a supervisor says that it will start the node again.
func untilStoppedOrRestarted(c *cli.Context) (context.Context, func()) {
	stopped, release := untilStopped(c)
	ctx, end := context.WithCancelCause(stopped)
	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR2)
	go func() {
		select {
		case <-restart:
			end(node.ErrRestart)
		case <-ctx.Done():
		}
	}()
	return ctx, release
}

// runAsFirst is `lintel node` as a container's process 1.
func runAsFirst(c *cli.Context, log *slog.Logger) error {
	code, err := service.RunAsFirst(func() error {
		_, err := node.StopOrphans(c.Context, c.String("data-dir"))
		return err
	}, log)
	if err == nil && code != 0 {
		return cli.Exit("", code) // the node has said why
	}
	return err
}

// list drops what a trailing comma leaves. A flag with nothing else keeps it, to
// be refused: `--join "$UNSET"` must not found a cluster.
func list(c *cli.Context, name string) []string {
	given := c.StringSlice(name)
	if named := slices.DeleteFunc(slices.Clone(given), func(s string) bool { return s == "" }); len(named) > 0 {
		return named
	}
	return given
}

// variable names a flag's environment variable.
func variable(flag string) []string {
	return []string{"LINTEL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

func dataDirFlag() cli.Flag {
	return &cli.StringFlag{Name: "data-dir", EnvVars: variable("data-dir"), Usage: "`DIRECTORY` for all of the node's state", Value: "./lintel-data"}
}

// addressFlag has no Value: the node must be able to tell a default, which may move, from a choice.
func addressFlag(name, purpose string, port int) cli.Flag {
	return &cli.StringFlag{Name: name, EnvVars: variable(name), Usage: "`ADDRESS` for " + purpose, DefaultText: fmt.Sprintf("127.0.0.1:%d", port)}
}
