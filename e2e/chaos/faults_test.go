package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"lintel/e2e/harness"
)

const (
	// Some faults pass unnoticed, and some outlast an election and gossip's suspicion.
	shortestHold = 300 * time.Millisecond
	longestHold  = 4 * time.Second
	diskSize     = 256 << 20
	// fullPadding is in KiB.
	fullPadding = 100
)

type kind string

const (
	killProcess  kind = "kill the node process of"
	killAll      kind = "kill all of"
	pauseProcess kind = "pause the node process of"
	pauseAll     kind = "pause all of"
	isolate      kind = "cut off"
	split        kind = "cut off a minority with"
	deafen       kind = "drop what comes to"
	mute         kind = "drop what comes from"
	fray         kind = "cut all links but one of"
	fillDisk     kind = "fill the disk of"
)

var (
	processFaults = []kind{killProcess, killAll, pauseProcess, pauseAll}
	partitions    = []kind{isolate, split, deafen, mute, fray}
)

// round is faults that hold at the same time, each on a node of its own. Three can cost the quorum.
type round struct {
	faults []kind
	// order ranks the nodes as victims, but for the leader, which comes first if atLeader.
	order    []int
	atLeader bool
	hold     time.Duration
}

// plan deals the kinds like cards, so that even a short run has them all.
func plan(random *rand.Rand, kinds []kind, faults int) (rounds []round) {
	var deck []kind
	for len(deck) < faults {
		for _, i := range random.Perm(len(kinds)) {
			deck = append(deck, kinds[i])
		}
	}
	for deck = deck[:faults]; len(deck) > 0; {
		count := min(1+random.IntN(3), len(deck))
		rounds = append(rounds, round{
			faults: deck[:count], order: random.Perm(size), atLeader: random.IntN(2) == 0,
			hold: shortestHold + time.Duration(random.Int64N(int64(longestHold-shortestHold))),
		})
		deck = deck[count:]
	}
	return rounds
}

// play brings a round's faults about, ends them, and waits until the cluster has recovered.
func (r *run) play(round round) {
	leader := r.Leader()
	var nodes []*harness.Node
	for _, i := range round.order {
		nodes = append(nodes, r.Nodes[i])
	}
	if i := slices.Index(nodes, leader); round.atLeader {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}

	var cuts []harness.Link
	story := fmt.Sprintf("%s: %v leads; for %v", time.Now().Format("15:04:05.000"), leader, round.hold.Round(time.Millisecond))
	for i, fault := range round.faults {
		story += fmt.Sprintf(", %s %v", fault, nodes[i])
		cuts = append(cuts, links(fault, nodes[i:i+1], slices.Concat(nodes[i+1:], nodes[:i]))...)
		r.strike(fault, nodes[i])
	}
	r.t.Log(story)
	if cuts != nil {
		r.network.Cut(cuts)
	}
	time.Sleep(round.hold)
	if cuts != nil {
		r.network.Cut(nil)
	}
	for i, fault := range round.faults {
		r.relieve(fault, nodes[i])
	}
	r.awaitRecovery()
}

func links(fault kind, victim, others []*harness.Node) []harness.Link {
	switch fault {
	case isolate:
		return harness.Apart(victim, others)
	case split:
		return harness.Apart(slices.Concat(victim, others[:1]), others[1:])
	case deafen:
		return harness.Between(others, victim)
	case mute:
		return harness.Between(victim, others)
	case fray:
		return harness.Apart(victim, others[1:])
	}
	return nil
}

func (r *run) strike(fault kind, n *harness.Node) {
	switch fault {
	case killProcess:
		r.check(syscall.Kill(n.ProcessID(), syscall.SIGKILL))
		n.Wait()
	case killAll:
		r.visitors[n].outages.Add(1)
		n.Kill()
	case pauseProcess:
		r.check(syscall.Kill(n.ProcessID(), syscall.SIGSTOP))
	case pauseAll:
		r.visitors[n].outages.Add(1)
		n.SignalAll(syscall.SIGSTOP)
	case fillDisk:
		r.clients.padding.Store(fullPadding)
		r.check(fill(ballast(n)))
	}
}

func (r *run) relieve(fault kind, n *harness.Node) {
	switch fault {
	case killProcess, killAll:
		n.Start()
	case pauseProcess, pauseAll:
		n.SignalAll(syscall.SIGCONT)
	case fillDisk:
		r.clients.padding.Store(0)
		r.check(os.Remove(ballast(n)))
		r.starved[n] = true
	}
}

// awaitRecovery waits until every node is ready, and has taken part in a read, and writes have resumed.
func (r *run) awaitRecovery() {
	before := r.clients.acknowledged.Load()
	harness.Eventually(r.t, "the cluster has recovered", func() error {
		for _, n := range r.Nodes {
			if !n.Running() {
				// A node process that cannot write its state exits, to be started again.
				if ended := n.Wait(); !r.starved[n] {
					r.t.Fatalf("%v ended by itself, with code %d", n, ended.Code)
				}
				r.starved[n] = false
				n.Start()
			}
		}
		for _, n := range r.Nodes {
			if err := ready(n); err != nil {
				return err
			}
			if outages := &r.visitors[n].outages; outages.Load()%2 == 1 {
				outages.Add(1)
			}
			if r.clients.call(n, operation{tenant: steady, verb: get}).outcome == unknown {
				return fmt.Errorf("%v cannot read", n)
			}
		}
		if r.clients.acknowledged.Load() == before {
			return errors.New("no write has been acknowledged")
		}
		return nil
	})
	clear(r.starved)
}

func ballast(n *harness.Node) string { return filepath.Join(filepath.Dir(n.DataDir), "ballast") }

func fill(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	block := make([]byte, 1<<20)
	for range diskSize/len(block) + 1 {
		if _, err = file.Write(block); errors.Is(err, syscall.ENOSPC) {
			return nil
		}
	}
	return errors.Join(errors.New("the disk did not fill"), err)
}
