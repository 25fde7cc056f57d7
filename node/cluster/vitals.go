package cluster

import "context"

const vitalsCall call[nothing, Vitals] = "/v1/vitals"

// Vitals is what a node measures of itself when it is asked.
type Vitals struct {
	// Serving is set if it could take traffic now, were it not drained.
	Serving bool
	// Load is how many of its Cores serve traffic. It is known unless LoadError says why not.
	Cores     int
	Load      float64
	LoadError string
	// DiskFree is what its data directory's file system has left, and StateSize what raft/ takes, in bytes.
	// They are known unless DiskError says why not.
	DiskFree, StateSize int64
	DiskError           string
}

// SetVitals must be called before Run.
func (c *Cluster) SetVitals(measure func(context.Context) Vitals) { c.vitals = measure }

func (c *Cluster) vitalsHere(ctx context.Context, _ nothing) (Vitals, error) {
	return c.vitals(ctx), nil
}

// Vitals asks the node with this id. It needs no quorum.
func (c *Cluster) Vitals(ctx context.Context, node string) (Vitals, error) {
	if node == c.Self() {
		return c.vitals(ctx), nil
	}
	return vitalsCall.send(ctx, c, node, nothing{})
}
