package admin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/node/taster"
	"lintel/proxy/sample"
	"lintel/raftfsm"
)

const (
	// gatherTimeout is how long a plan waits for the nodes' samples.
	gatherTimeout = time.Second
	// maxGathering bounds the nodes that are asked at once, and maxUnmerged the answers that are held.
	maxGathering = 32
	maxUnmerged  = 16
)

func describeReplay(recent []sample.Entry, contrast *taster.Contrast) api.Replay {
	body := api.Replay{
		Requests:  int64(math.Round(sample.Total(recent))),
		Replayed:  len(recent),
		Different: contrast.Different,
		Findings:  append([]taster.Finding{}, contrast.Findings...),
	}
	basis := fmt.Sprintf("In a sample that stands for %d recent requests", body.Requests)
	if body.Requests == 1 {
		basis = "Of 1 recent request"
	}
	switch {
	case len(recent) == 0:
		body.Summary = "There were no recent requests to replay"
	case len(body.Findings) == 0:
		body.Summary = basis + ", none would be answered differently"
	default:
		different := max(1, math.Round(body.Different*float64(body.Requests)))
		body.Summary = fmt.Sprintf("%s, %.0f would be answered differently", basis, different)
	}
	return body
}

// gatherRecent adds up the nodes' samples of the tenants' requests, and names the nodes that gave none in time.
func (a *API) gatherRecent(ctx context.Context, nodes []cluster.Member, tenants []string) (recent sample.Set, unheard []string) {
	if len(tenants) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	var (
		mu    sync.Mutex
		sets  []sample.Set
		asked sync.WaitGroup
		turns = make(chan struct{}, maxGathering)
	)
	for _, node := range nodes {
		turns <- struct{}{}
		asked.Go(func() {
			defer func() { <-turns }()
			set, err := a.recentAt(ctx, node.ID, tenants)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				unheard = append(unheard, node.Name)
			} else if sets = append(sets, set); len(sets) == maxUnmerged {
				sets = []sample.Set{sample.Merge(sets...)}
			}
		})
	}
	asked.Wait()
	slices.Sort(unheard)
	return sample.Merge(sets...), unheard
}

func (a *API) recentAt(ctx context.Context, node string, tenants []string) (sample.Set, error) {
	if node == a.Cluster.Self() {
		return a.Master.Recent(ctx, tenants)
	}
	return a.Cluster.Recent(ctx, node, tenants)
}

// owners says who would have each host once a change is complete.
type owners struct {
	view    raftfsm.View
	changed map[string]bool   // by tenant
	claimed map[string]string // by host
}

func ownersAfter(v raftfsm.View, accepted []raftfsm.Proposal) owners {
	o := owners{view: v, changed: map[string]bool{}, claimed: map[string]string{}}
	for _, p := range accepted {
		o.changed[p.Tenant] = true
		for _, host := range p.Hosts {
			o.claimed[host] = p.Tenant
		}
	}
	return o
}

func (o owners) serving(host string) string {
	_, parent, _ := strings.Cut(host, ".")
	for _, pattern := range []string{host, "*." + parent} {
		if owner := o.claimed[pattern]; owner != "" {
			return owner
		}
		if owner := o.view.HostOwner(pattern); owner != "" && !o.changed[owner] {
			return owner
		}
	}
	return ""
}

// heirs names, by host, the other tenants that would serve some of a tenant's requests.
func (o owners) heirs(scope *raftfsm.Scope, tenant string, recent []sample.Entry) map[string]string {
	heirs := map[string]string{}
	for _, request := range recent {
		if owner := o.serving(request.Host); owner != "" && owner != tenant {
			if !scope.Has(owner) {
				owner = someoneElse
			}
			heirs[request.Host] = owner
		}
	}
	return heirs
}
