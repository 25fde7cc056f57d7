package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lintel/gossip"
	"lintel/node/keyring"
	"lintel/node/nap"
)

// A rotation of the secret goes from node to node, and never through Raft, whose
// files would keep it. The eldest member leads it. That one is the first to
// accept the new secret and the last to drop the old, so its own keyring says
// whether there is work left, whatever has restarted meanwhile.
const rotateCall call[rotationStep, Rotation] = "/v1/rotate"

const (
	rotationInterval = 250 * time.Millisecond
	stepTimeout      = 10 * time.Second
	// A node that drops a secret cuts the connections made under it, the asker's among them.
	stepTries = 3
)

// ErrNoSecret refuses a rotation in a cluster that runs without a secret.
var ErrNoSecret = errors.New("this cluster has no secret to rotate")

// ErrEldestDown means that a rotation can neither begin nor be asked about.
var ErrEldestDown = errors.New("the eldest member leads a rotation, and does not answer")

type rotationStep struct {
	Secret string
	Stage  keyring.Stage
}

// Rotation is how a node stands after a step.
type Rotation struct {
	// Moved is set if the step was news to it, and Conflict if it is rotating to another secret.
	Moved, Conflict bool
	// Done is set if it knows only the new secret.
	Done bool
	// Obstacle says what the eldest member last had to wait for.
	Obstacle string
}

// Rotate begins the rotation to secret, or says how far it is. It goes on by itself.
func (c *Cluster) Rotate(ctx context.Context, secret string) (Rotation, error) {
	if c.config.Port.Keys() == nil {
		return Rotation{}, ErrNoSecret
	}
	members, err := c.presentMembers(ctx)
	if err != nil {
		return Rotation{}, err
	}
	rotation, err := c.sendStep(ctx, members[0], rotationStep{secret, keyring.Accept})
	if errors.Is(err, errNoAnswer) {
		return rotation, fmt.Errorf("%w: start %s, or remove it from the cluster", ErrEldestDown, members[0].Name)
	}
	return rotation, err
}

// presentMembers returns at least one.
func (c *Cluster) presentMembers(ctx context.Context) ([]Member, error) {
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	members, err := c.Members()
	if err == nil && len(members) == 0 {
		err = ErrNoQuorum
	}
	return members, err
}

func (c *Cluster) sendStep(ctx context.Context, to Member, step rotationStep) (rotation Rotation, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for range stepTries {
		if rotation, err = rotateCall.send(ctx, c, to.ID, step); !errors.Is(err, errNoAnswer) {
			break
		}
	}
	return rotation, err
}

func (c *Cluster) takeStep(_ context.Context, step rotationStep) (Rotation, error) {
	keys := c.config.Port.Keys()
	if keys == nil {
		return Rotation{}, ErrNoSecret
	}
	moved, err := keys.Advance(step.Secret, step.Stage)
	if errors.Is(err, keyring.ErrRotating) {
		return Rotation{Conflict: true}, nil
	}
	if moved {
		c.config.Log.Info("the cluster secret is being rotated", "stage", step.Stage)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return Rotation{Moved: moved, Done: keys.Next() == "", Obstacle: c.obstacle}, err
}

// leadRotations finishes each rotation that this node has accepted, if it is the eldest.
func (c *Cluster) leadRotations(ctx context.Context) {
	for keys := c.config.Port.Keys(); keys != nil && ctx.Err() == nil; {
		obstacle := ""
		if next := keys.Next(); next != "" {
			if err := c.leadRotation(ctx, next); err != nil && ctx.Err() == nil {
				obstacle = err.Error()
			}
		}
		c.mu.Lock()
		news := obstacle != "" && obstacle != c.obstacle
		c.obstacle = obstacle
		c.mu.Unlock()
		if news {
			c.config.Log.Warn("the rotation of the cluster secret waits", "cause", obstacle)
		}
		nap.For(ctx, rotationInterval)
	}
}

func (c *Cluster) leadRotation(ctx context.Context, secret string) error {
	if known, err := c.Members(); err != nil || len(known) == 0 || known[0].ID != c.Self() {
		return err
	}
	// Those who have accepted and not dropped are always the eldest few, so if
	// this node is removed, the next in line knows to go on.
	for _, stage := range []keyring.Stage{keyring.Accept, keyring.Use, keyring.Drop} {
		if err := c.bringAll(ctx, rotationStep{secret, stage}); err != nil {
			return err
		}
	}
	return nil
}

// bringAll looks at the members again before each step, since nodes may join meanwhile.
func (c *Cluster) bringAll(ctx context.Context, step rotationStep) error {
	for brought := map[string]bool{}; ; {
		members, err := c.presentMembers(ctx)
		if err != nil {
			return err
		}
		members = slices.DeleteFunc(members, func(m Member) bool { return brought[m.ID] })
		if len(members) == 0 {
			return nil
		}
		if err := allAlive(members); err != nil {
			return err
		}
		m := members[0]
		if step.Stage == keyring.Drop {
			m = members[len(members)-1]
		}
		switch rotation, err := c.sendStep(ctx, m, step); {
		case err != nil:
			return fmt.Errorf("%s cannot %s the secret: %w", m.Name, step.Stage, err)
		case rotation.Conflict:
			return fmt.Errorf("at %s, %w", m.Name, keyring.ErrRotating)
		}
		brought[m.ID] = true
	}
}

func allAlive(members []Member) error {
	var down []string
	for _, m := range members {
		if m.Status != gossip.Alive {
			down = append(down, m.Name)
		}
	}
	if len(down) > 0 {
		return fmt.Errorf("these members are down, and must be started or removed: %s", strings.Join(down, ", "))
	}
	return nil
}
