package node

import (
	"context"
	"time"

	"lintel/node/master"
	"lintel/node/nap"
	"lintel/node/reconcile"
	"lintel/node/taster"
)

// directoryCheck is how often a witness looks whether its data directory is still there.
const directoryCheck = time.Second

// serveNothing takes the place of starting a master. The directory may have been a serving node's.
func (s *sockets) serveNothing(ctx context.Context, dataDir string) error {
	s.HTTP, s.HTTPS = "", ""
	s.master = master.Absent(func(ctx context.Context, samples []taster.Sample) ([]taster.Verdict, error) {
		return s.taste(ctx, samples)
	})
	_, err := master.Stop(ctx, dataDir)
	if err != nil {
		s.close()
	}
	return err
}

// masterIfAny is for those who must tell a witness from a node whose processes are missing.
func (n *node) masterIfAny() *master.Client {
	if n.config.Witness {
		return nil
	}
	return n.master
}

// attend is a witness's part in place of the agent's: it reports, and watches the data directory as a
// master would. It returns when ctx ends or that is gone.
func (n *node) attend(ctx context.Context, agent *reconcile.Agent) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for !n.dir.Gone() {
			if !nap.For(ctx, directoryCheck) {
				return
			}
		}
	}()
	agent.Attend(ctx)
}
