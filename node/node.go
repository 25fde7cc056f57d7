// Package node is `lintel node`: the one place that wires the other packages
// together. It owns the order of starting and stopping, and nothing else.
//
// The serving processes start first, from the cache alone, so traffic never
// waits for Raft. They also outlive this process if it dies, fails or is restarted; the next
// one adopts them. Only being asked to stop ends them.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"lintel/cache/vault"
	"lintel/node/build"
	"lintel/node/cluster"
	"lintel/node/datadir"
	"lintel/node/depot"
	"lintel/node/master"
	"lintel/node/purger"
	"lintel/node/rundir"
	"lintel/node/traffic"
	"lintel/node/upgrade"
	"lintel/proxy/httpcache/purge"
	"lintel/raftfsm"
)

const (
	// adminDrain and trafficDrain bound the wait for requests in flight at a stop.
	adminDrain   = 2 * time.Second
	trafficDrain = 30 * time.Second
)

type node struct {
	config   Config
	dir      *datadir.Dir
	identity datadir.Identity
	vault    *vault.Keeper
	upgrade  *upgrade.Agent
	purges   *purge.Writer
	depot    *depot.Depot
	traffic  *traffic.History
	naming   naming
	*sockets
}

// ErrRestart is a cause for the end of Run's context. It leaves the processes serving for the next Run.
var ErrRestart = errors.New("the node is to be started again")

// Run runs a node until ctx ends, and then drains and ends all its processes.
func Run(ctx context.Context, config Config) (err error) {
	if err := config.check(); err != nil {
		return err
	}
	if err := config.secureAdmin(); err != nil {
		return err
	}
	if err := config.findSecret(); err != nil {
		return err
	}
	dir, err := datadir.Lock(config.DataDir)
	if err != nil {
		return err
	}
	defer dir.Unlock()
	n := &node{config: config, dir: dir}
	luggage := config.Luggage
	luggage.Secret, luggage.AdminToken = config.Secret, config.AdminAccess.Token
	if n.upgrade, err = upgrade.Open(dir.Path, luggage, config.Log); err != nil {
		return err
	}
	defer func() { err = n.upgrade.Conclude(ctx, err) }()
	if err := n.identify(); err != nil {
		return err
	}
	if err := config.checkMemberHasToken(); err != nil {
		return err
	}
	if err := n.listenDNS(); err != nil {
		return err
	}
	defer n.naming.close()
	serving := master.Config{
		DataDir: dir.Path, NodeID: n.identity.ID, Region: config.Region, Workers: config.Workers, AuthorityFile: dir.AuthorityFile(),
		TrustedProxies: config.TrustedProxies, ProxyProtocol: config.ProxyProtocol, AccessLog: config.AccessLog,
		AllowFaults: config.AllowFaults, TenantMemory: config.TenantMemory, Runners: config.Runners,
		ResponseDisk: config.ResponseDisk, ResponseMemory: config.ResponseMemory,
	}
	if !config.Witness {
		n.purges = purger.Prepare(rundir.PurgesOf(dir.Path), n.identity.ID, n.identity.Cluster)
	}
	// A stop in mid-start could strand processes, and starting is quick.
	if err := n.startServing(context.WithoutCancel(ctx), serving); err != nil {
		return err
	}
	defer n.close()

	err = n.control(ctx)
	n.naming.close()
	dismissal, dismissed := errors.AsType[*cluster.Dismissal](err)
	switch {
	case errors.Is(err, upgrade.ErrLeaving):
		if ctx.Err() == nil {
			n.master.Detach()
			return err
		}
	case err == nil || dir.Gone():
	case dismissed:
		n.acceptDismissal(dismissal)
	case config.Witness:
		return err
	case errors.Is(err, raftfsm.ErrDamaged) && !n.upgrade.OnProbation():
		n.limp(ctx, err)
	default:
		return fmt.Errorf("%w. Traffic is still served from the cache: mend that and start the node again, or end it with `lintel stop --data-dir %s`", err, config.DataDir)
	}
	if restarting(ctx) && !dismissed && !dir.Gone() {
		config.Log.Info("leaving the workers serving, for the next `lintel node` to adopt")
		n.master.Detach()
		return nil
	}
	drain, cancel := context.WithTimeout(context.Background(), trafficDrain)
	defer cancel()
	err = n.master.Stop(drain)
	if dir.Gone() {
		return fmt.Errorf("the data directory %s is gone, so this node has stopped", dir.Path)
	}
	return err
}

func restarting(stop context.Context) bool { return errors.Is(context.Cause(stop), ErrRestart) }

func (n *node) identify() (err error) {
	if n.identity, err = n.dir.Identity(); err != nil {
		return err
	}
	if err := n.checkNewcomer(); err != nil {
		return err
	}
	if n.identity.Dismissed != "" {
		return fmt.Errorf("%s. %s", n.identity.Dismissed, rejoinAdvice)
	}
	if err := n.keepToPool(); err != nil {
		return err
	}
	n.identity.Name = cmp.Or(n.config.Name, n.identity.Name)
	// A voter that has forgotten its votes and entries must not come back as itself.
	if n.identity.Cluster != "" && !raftfsm.Exists(n.dir.Raft()) {
		if len(n.config.Join) == 0 {
			return fmt.Errorf("%s is missing: give --join, so that this node copies it from another member", n.dir.Raft())
		}
		n.identity.ID = datadir.NewID()
	}
	return n.dir.Keep(n.identity)
}

// announce waits for no quorum: a supervisor would give up on a node that serves from its cache.
func (n *node) announce() {
	n.config.Supervisor.Ready("running, with the admin API at " + n.Admin)
	fmt.Fprintf(n.config.Out, "lintel %s: node %s, in %s\n  http     %s\n  https    %s\n  admin    %s\n  cluster  %s\n",
		build.Version(), n.identity.Name, n.dir.Path, cmp.Or(n.HTTP, "none"), cmp.Or(n.HTTPS, "none"), n.Admin, n.Cluster)
	if n.config.DNS != "" {
		fmt.Fprintf(n.config.Out, "  dns      %s\n", n.config.DNS)
	}
}
