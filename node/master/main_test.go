package master_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/urfave/cli/v2"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/master"
	"lintel/node/roles"
	"lintel/node/rundir"
)

// scripted is the id of a node whose workers load what the tenants' names tell them to.
const scripted = "scripted"

// TestMain makes the test binary play every role, and that of a node.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-") {
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
		os.Exit(m.Run())
	}
	commands := roles.Commands()
	if os.Args[1] == rundir.Worker && strings.Contains(strings.Join(os.Args, " "), strconv.Quote(scripted)) {
		for _, command := range commands {
			command.Action = scriptedWorker
		}
	}
	app := cli.App{Commands: append(commands, &cli.Command{Name: "node", Action: bareNode})}
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// bareNode attaches, says so, and stops what it has attached to when that is ending or it is signalled.
func bareNode(c *cli.Context) error {
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer cancel()
	args := c.Args()
	config := master.Config{DataDir: args.Get(0), NodeID: nodeID, HTTP: args.Get(1), HTTPS: args.Get(2), Workers: workers}
	client, err := master.Attach(context.Background(), config, slog.Default())
	if err != nil {
		return err
	}
	fmt.Println("attached")
	if args.Get(3) == "slow" { // it learns of a signal only from the master
		ctx = context.Background()
	}
	select {
	case <-ctx.Done():
	case <-client.Done():
	}
	return client.Stop(context.Background())
}

func scriptedWorker(c *cli.Context) error {
	dataDir := c.String("data-dir")
	self, err := child.Begin(child.Config{DataDir: dataDir, Seat: rundir.Seat{Role: rundir.Worker, Index: c.Int("index")}})
	if err != nil {
		return err
	}
	cache, err := store.OpenReader(rundir.CacheOf(dataDir))
	if err != nil {
		return err
	}
	load := func(_ context.Context, _ *ipc.Peer, locations []store.Location) (reasons []string, _ error) {
		for _, location := range locations {
			entry, err := cache.Open(location)
			if err != nil {
				return nil, err
			}
			reasons = append(reasons, obey(string(fb.GetRootAsTenant(entry.Bytes(), 0).Name()), dataDir))
			entry.Release()
		}
		return reasons, nil
	}
	hold := func(context.Context, *ipc.Peer, []store.Location) (ipc.None, error) { return ipc.None{}, nil }
	pulse := func(context.Context, *ipc.Peer, ipc.None) (uint64, error) { return 0, nil }
	if _, err := self.Join(child.Pulse.Handle(pulse), child.Load.Handle(load), child.Rehearse.Handle(load), child.Hold.Handle(hold)); err != nil {
		return err
	}
	return self.Stay()
}

func obey(tenant, dataDir string) (reason string) {
	switch {
	case tenant == "unloadable":
		return "out of luck"
	case tenant == "lethal", tenant == "lethal-once" && os.Mkdir(filepath.Join(dataDir, tenant), 0o700) == nil:
		os.Exit(3)
	case tenant == "regicide":
		if holder, _ := rundir.Of(dataDir).Holder(rundir.Seat{Role: rundir.Master}); holder != nil {
			defer holder.Close()
			_ = syscall.Kill(holder.PID, syscall.SIGKILL)
		}
	}
	return ""
}
