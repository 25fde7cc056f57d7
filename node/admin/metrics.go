package admin

import (
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	"lintel/gossip"
	"lintel/node/build"
	"lintel/node/master"
	"lintel/node/metrics"
	"lintel/raftfsm"
)

// scrapeTimeout bounds a scrape's wait for the master. What it has not said by then is left out.
const scrapeTimeout = 2 * time.Second

// getMetrics never waits for a quorum, and answers with whatever can be known.
func (a *API) getMetrics(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
	defer cancel()
	s := metrics.Snapshot{Version: build.Version(), Nodes: map[gossip.Status]int{}}
	var (
		questions          sync.WaitGroup
		noStatus, noCounts error
	)
	questions.Go(func() { s.Status, noStatus = a.Master.Status(ctx) })
	questions.Go(func() { s.Measurement, noCounts = a.Master.Measure(ctx) })
	questions.Go(func() {
		signatures, _ := a.Master.Signatures(ctx) // the other questions tell whether it is up
		s.Signatures = len(signatures)
	})
	questions.Wait()
	s.Quarantine = a.Liaison.Counts()
	s.Responses = a.Responses()
	s.Blocks = a.Blocks.Counts()
	s.Steered = a.Steering.Steered()
	s.DNS = a.DNS.Counts()
	s.MasterUp = noStatus == nil && noCounts == nil
	s.Status.Processes = append(s.Status.Processes, master.Process{Role: "node", PID: os.Getpid()})

	leader, _ := a.Cluster.Replica.Leader()
	s.HasLeader, s.IsLeader = leader != "", leader == a.Cluster.Self()
	if err := a.Cluster.State.Read(func(v raftfsm.View) {
		s.Applied, s.Rollouts = v.Applied(), len(v.Running())
		s.Backups, s.Certificates = v.Backups(), v.IssuanceCounts()
		for _, member := range a.Cluster.MembersIn(v) {
			s.Nodes[member.Status]++
		}
	}); err != nil {
		return err
	}
	s.ServeHTTP(w, r)
	return nil
}
