package node

import (
	"context"
	"net"
	"sync"
	"time"

	"lintel/node/admin"
	"lintel/node/build"
	"lintel/node/cluster"
	"lintel/node/depot"
	"lintel/node/leader"
	"lintel/node/liaison"
	"lintel/node/master"
	"lintel/node/purger"
	"lintel/node/reconcile"
	"lintel/node/rundir"
	"lintel/node/self"
	"lintel/node/steering"
	"lintel/node/traffic"
	"lintel/node/upgrade"
	"lintel/proxy/block"
	"lintel/proxy/httpcache/shelf"
	"lintel/raftfsm"
)

// control runs everything but traffic: Raft, gossip, rollouts and the admin API.
func (n *node) control(stop context.Context) error {
	n.identity.PortOffset = n.offset
	if err := n.dir.Keep(n.identity); err != nil {
		return err
	}
	n.depot = depot.New(n.dir.Path, n.master.Taste)
	n.traffic = traffic.NewHistory(time.Now())
	c, err := n.openCluster()
	if err != nil {
		return err
	}
	defer c.Close()
	n.taste = c.TasteElsewhere

	ctx, end := context.WithCancelCause(context.Background())
	agent := reconcile.New(c, n.master, n.dir, n.config.Log)
	peers := liaison.New(n.identity.Name, c, n.master, n.config.Log)
	peers.Await = agent.Await
	agent.Observed = func(seen master.Observation) {
		peers.Observe(seen)
		n.traffic.Record(seen.Tallies, time.Now())
	}
	liaison := &steering.Liaison{
		Cluster: c, Port: n.port, Dir: rundir.Of(n.dir.Path), AuthorityFile: n.dir.AuthorityFile(), CaughtUp: takesSteered(c, agent), Log: n.config.Log,
		Ready: func() bool { return agent.HasCaughtUp() && c.TurnedAway() == "" },
	}
	api := &admin.API{Name: n.identity.Name, Cluster: c, Master: n.master, Agent: agent, Steering: liaison, Liaison: peers, Log: n.config.Log}
	api.Purger = purger.New(c, n.purges, agent.HasHandled, n.config.Log)
	api.Upgrade = n.upgrade.Record
	api.Responses = func() shelf.Usage { return shelf.Measure(string(liaison.Dir)) }
	api.Blocks, _ = block.NewReader(rundir.BlocksOf(n.config.DataDir), n.config.Log) // the master reports the same failure
	api.Vault = n.vault.Key
	api.Depot, agent.Depot = n.depot, n.depot
	n.prepareDNS(c, agent.HasCaughtUp)
	api.Directory, api.DNS = n.naming.directory, n.naming.server
	reserver := n.reserve(c)
	api.Token = n.config.AdminAccess.Token
	api.Backups = n.backups(c)
	api.Surveyor = n.surveyor(c, agent)
	poster, orderer := n.certificates(c)
	server := api.Server()
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	n.announce()

	var tasks sync.WaitGroup
	tasks.Go(func() { self.ShedWhenIdle(ctx) })
	tasks.Go(func() { self.KeepHeadroom(ctx) })
	tasks.Go(func() { end(c.Run(ctx)) })
	tasks.Go(func() { end(server.Serve(n.config.AdminAccess.wrap(n.admin))) })
	tasks.Go(func() { reserver.run(ctx) })
	tasks.Go(func() { n.naming.run(ctx) })
	if n.config.Witness {
		tasks.Go(func() {
			n.attend(ctx, agent)
			end(nil)
		})
	} else {
		tasks.Go(func() { n.withDataKey(ctx, agent.Run) })
		tasks.Go(func() { n.followDrain(ctx, c) })
		tasks.Go(func() { api.Purger.Run(ctx) })
	}
	tasks.Go(func() { n.withDataKey(ctx, api.Backups.Run) })
	tasks.Go(func() { peers.Run(ctx) })
	tasks.Go(func() { liaison.Run(ctx) })
	tasks.Go(func() {
		end(n.upgrade.Run(ctx, upgrade.Node{Cluster: c, Master: n.masterIfAny(), Ready: agent.HasCaughtUp}))
	})
	tasks.Go(func() { poster.Run(ctx) })
	tasks.Go(func() { leader.Run(ctx, c, orderer.Lead, n.config.Log) })

	select {
	case <-stop.Done():
		if !restarting(stop) {
			n.linger(ctx, c)
		}
		leader.StepDown(c)
	case <-n.upgrade.Leaving():
		leader.StepDown(c)
		n.upgrade.TakeAlong(n.admin)
		if n.naming.server != nil {
			n.upgrade.TakeAlongDNS(n.naming.udp, n.naming.tcp)
		}
		err = upgrade.ErrLeaving
	case <-n.master.Done(): // they were told to stop, or lost their directory
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	end(nil)
	drain, cancel := context.WithTimeout(context.Background(), adminDrain)
	defer cancel()
	if server.Shutdown(drain) != nil {
		server.Close()
	}
	tasks.Wait()
	if c.Dismissed() && stop.Err() == nil {
		n.linger(stop, c)
	}
	return err
}

func (n *node) openCluster() (*cluster.Cluster, error) {
	advertise, err := advertised(n.config.Advertise, n.Cluster, n.config.Join)
	if err != nil {
		return nil, err
	}
	if err := n.protectPort(); err != nil {
		return nil, err
	}
	return cluster.Open(cluster.Config{
		Self: raftfsm.Node{
			ID: n.identity.ID, Name: n.identity.Name, Region: n.config.Region, Zone: n.config.Zone,
			Version: build.Version(), Format: raftfsm.Format, Pool: n.config.pool(),
			Cluster: advertise.String(), Admin: n.Admin, HTTP: n.HTTP, HTTPS: n.HTTPS, Witness: n.config.Witness,
			PublicIPs: n.config.publicIPs(), DNS: n.config.DNS,
		},
		Advertise: advertise,
		RaftDir:   n.dir.Raft(),
		Port:      n.port,
		Seeds:     n.config.Join,
		ClusterID: n.identity.Cluster,
		KeepClusterID: func(id string) error {
			joined := n.identity
			joined.Cluster = id
			return n.dir.Keep(joined)
		},
		Vault:         n.vault,
		KeepDataKey:   n.keepDataKey,
		FailedRequest: n.master.FailedRequest,
		Taste:         n.master.Taste,
		Depot:         n.depot,
		Recent:        n.master.Recent,
		Master:        n.master,
		Traffic:       n.traffic,
		Log:           n.config.Log,
	})
}
