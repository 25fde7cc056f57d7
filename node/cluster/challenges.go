package cluster

import "context"

// postCall takes a log index.
const postCall call[uint64, nothing] = "/v1/challenges"

// SetChallengePoster must be called before Run. post gives this node's workers the challenges in its state.
func (c *Cluster) SetChallengePoster(post func() error) { c.postChallenges = post }

// PostChallenges returns once the node with this id answers the ACME challenges as of a log index.
func (c *Cluster) PostChallenges(ctx context.Context, node string, index uint64) (err error) {
	if node == c.Self() {
		_, err = c.postHere(ctx, index)
	} else {
		_, err = postCall.send(ctx, c, node, index)
	}
	return err
}

func (c *Cluster) postHere(ctx context.Context, index uint64) (nothing, error) {
	if err := c.reach(ctx, index); err != nil {
		return nothing{}, err
	}
	return nothing{}, c.postChallenges()
}
