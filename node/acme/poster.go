package acme

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/proxy/certs"
	"lintel/raftfsm"
)

// postPatience is how long a node may keep an order waiting. If the authority then asks that one, the try fails.
const postPatience = 5 * time.Second

// Poster puts the pending challenges where this node's workers find them.
type Poster struct {
	cluster *cluster.Cluster
	dir     certs.Challenges
	log     *slog.Logger

	mu sync.Mutex // held while they are written, so that older ones never follow newer
}

// NewPoster returns the Poster for a run directory, and has the cluster's calls go to it.
func NewPoster(c *cluster.Cluster, runDir string, log *slog.Logger) *Poster {
	p := &Poster{cluster: c, dir: certs.ChallengesIn(runDir), log: log}
	c.SetChallengePoster(func() error {
		_, err := p.post()
		return err
	})
	return p
}

// Run follows the state until ctx ends.
func (p *Poster) Run(ctx context.Context) {
	for {
		version, err := p.post()
		if err != nil {
			p.log.Warn("this node cannot answer ACME challenges", "error", err)
		}
		if p.cluster.State.Await(ctx, func(v raftfsm.View) bool { return v.ChallengesVersion() != version }) != nil {
			return
		}
	}
}

func (p *Poster) post() (version uint64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	answers := map[certs.Challenge]string{}
	if err := p.cluster.State.Read(func(v raftfsm.View) {
		version = v.ChallengesVersion()
		for host, c := range v.Challenges() {
			answers[certs.Challenge{Type: c.Type, Host: host}] = c.Answer
		}
	}); err != nil || p.cluster.IsWitness() {
		return version, err
	}
	return version, p.dir.Replace(answers)
}

// Everywhere is Orderer.Post.
func (p *Poster) Everywhere(ctx context.Context, index uint64) {
	ctx, cancel := context.WithTimeout(ctx, postPatience)
	defer cancel()
	members, _ := p.cluster.Members() // a state that fails ends the node
	var calls sync.WaitGroup
	for _, m := range members {
		if m.Witness || m.Status == gossip.Dead || m.Status == gossip.Left {
			continue
		}
		calls.Go(func() {
			if err := p.cluster.PostChallenges(ctx, m.ID, index); err != nil {
				p.log.Warn("a node may not answer an ACME challenge", "node", m.Name, "error", err)
			}
		})
	}
	calls.Wait()
}
