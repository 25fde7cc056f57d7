package harness

import "slices"

// The API's answers are written out here, not imported from the server, so
// that a field renamed there fails a test.

// Membership is one node's view of its cluster.
type Membership struct {
	Leader string   `json:"leader"`
	Nodes  []Member `json:"nodes"`

	FailureTolerance   int  `json:"failure_tolerance"`
	SurvivesZoneLoss   bool `json:"survives_zone_loss"`
	SurvivesRegionLoss bool `json:"survives_region_loss"`

	Warnings []string `json:"warnings"`
}

// Member is a node as its cluster knows it.
type Member struct {
	Name    string `json:"name"`
	Ring    string `json:"ring"`
	Voter   bool   `json:"voter"`
	Pool    string `json:"pool"`
	Status  string `json:"status"`
	Zone    string `json:"zone"`
	Version string `json:"version"`
	HTTP    string `json:"http"`
	Admin   string `json:"admin"`
	Witness bool   `json:"witness"`
	Drained bool   `json:"drained"`
}

// Member returns the node of that name, or the zero Member.
func (m Membership) Member(name string) Member {
	for _, member := range m.Nodes {
		if member.Name == name {
			return member
		}
	}
	return Member{}
}

func (m Membership) agreesWith(other Membership) bool {
	return m.Leader == other.Leader && !slices.ContainsFunc(m.Nodes, func(member Member) bool {
		return other.Member(member.Name).Ring != member.Ring
	})
}

// NodeInfo is what a node says of itself.
type NodeInfo struct {
	Name      string    `json:"name"`
	Ring      string    `json:"ring"`
	Processes []Process `json:"processes"`
	Cache     struct {
		Tenants      int `json:"tenants"`
		Loaded       int `json:"loaded"`
		Translations int `json:"translations"`
	} `json:"cache"`
}

// Process is one of a node's processes.
type Process struct {
	Role  string `json:"role"`
	Index int    `json:"index"`
	PID   int    `json:"pid"`

	Version string `json:"version"`
	Tenant  string `json:"tenant"`
}

// Placement is a tenant on one node.
type Placement struct {
	Revision int   `json:"revision"`
	Loaded   bool  `json:"loaded"`
	Shard    []int `json:"shard"`

	Quarantined bool `json:"quarantined"`

	Serves   bool     `json:"serves"`
	PassesTo []string `json:"passes_to"`
}

// TenantList is one page of tenants.
type TenantList struct {
	Tenants []struct {
		Name     string   `json:"name"`
		Revision int      `json:"revision"`
		Hosts    []string `json:"hosts"`
	} `json:"tenants"`
	Total int    `json:"total"`
	Next  string `json:"next"`
}

// TenantStatus is a tenant in the whole cluster.
type TenantStatus struct {
	Revision      int `json:"revision"`
	LastKnownGood int `json:"last_known_good"`

	FallbackRevision int `json:"fallback_revision"`
}

// Rollout is a change on its way, or how it ended.
type Rollout struct {
	ID      string `json:"id"`
	Changed bool   `json:"changed"`
	State   string `json:"state"`
	Stage   string `json:"stage"`
	Reason  string `json:"reason"`
	Stages  []struct {
		Ring  string   `json:"ring"`
		State string   `json:"state"`
		Nodes []string `json:"nodes"`
	} `json:"stages"`
	Failed []struct {
		Name   string `json:"name"`
		Reason string `json:"reason"`
	} `json:"failed"`
}

// Ended reports whether the rollout is over, for better or worse.
func (r Rollout) Ended() bool {
	return r.State == "complete" || r.State == "rolled_back" || r.State == "superseded"
}

// Problem is an error of the admin API.
type Problem struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Errors []struct {
		Path    string `json:"path"`
		Line    int    `json:"line"`
		Message string `json:"message"`
	} `json:"errors"`
	Rollout Rollout `json:"rollout"`
}
