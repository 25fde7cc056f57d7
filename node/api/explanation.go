package api

// Explanation is what would become of a request. It has only the parts that the request would come to.
type Explanation struct {
	// Method is the request's.
	Method string `json:"method"`
	// URL is the request's.
	URL string `json:"url"`
	// Client is the address that the request is taken to come from.
	Client string `json:"client"`
	// Outcome is proxied, answered (by a rule or a redirect), refused, no_route or no_tenant.
	Outcome string `json:"outcome"`
	// Summary says it in a sentence.
	Summary string `json:"summary"`
	// Status and Location are those of Lintel's own answer, unless the request is proxied.
	Status   int    `json:"status,omitempty"`
	Location string `json:"location,omitempty"`

	// Tenant is the one that has the URL's host.
	Tenant string `json:"tenant,omitempty"`
	// Matched is the entry of the tenant's hosts that covers the URL's: the same, or a wildcard.
	Matched string `json:"matched,omitempty"`
	// Node is where the request was tried, on Revision.
	Node     string `json:"node,omitempty"`
	Revision uint64 `json:"revision,omitempty"`

	WAF   *ExplainedWAF   `json:"waf,omitempty"`
	Route *ExplainedRoute `json:"route,omitempty"`
	// Needs is what the request is taken to have, such as "a signed URL".
	Needs string `json:"needs,omitempty"`
	// Rules are those whose conditions on the request hold, in their order.
	Rules []ExplainedRule `json:"rules,omitempty"`
	// Actions names the edge actions that would be called. They are not run, and may change all that follows.
	Actions []string `json:"actions,omitempty"`
	// Cache says what the response cache would do, if it is on.
	Cache string `json:"cache,omitempty"`

	// OriginGroup names the one that the request goes to.
	OriginGroup string `json:"origin_group,omitempty"`
	// OriginPath is the target that the origin gets, with its query.
	OriginPath string `json:"origin_path,omitempty"`
	// Origins are the group's, with their health as that node finds it.
	Origins []ExplainedOrigin `json:"origins,omitempty"`

	// Nodes are those that have the tenant.
	Nodes      []ExplainedNode `json:"nodes"`
	Unanswered []Silence       `json:"unanswered"`
}

// ExplainedWAF is what a tenant's firewall makes of a request.
type ExplainedWAF struct {
	// Mode is prevention or detection.
	Mode string `json:"mode"`
	// Result is passed, allowed, blocked, redirected or uninspected. In detection mode it has no effect.
	Result string `json:"result"`
	// Rule is the custom rule that decided, or "managed".
	Rule string `json:"rule,omitempty"`
	// Matches are custom rules' names, and managed rules' ids with their messages.
	Matches []string `json:"matches,omitempty"`
}

// ExplainedRoute is the route that a request takes.
type ExplainedRoute struct {
	// Name is the route's.
	Name string `json:"name"`
	// Why says what makes it the one.
	Why string `json:"why"`
}

// ExplainedRule is a rule that fires.
type ExplainedRule struct {
	// Set is the name of its rule set.
	Set string `json:"set"`
	// Index is its place in the set, from 0.
	Index int `json:"index"`
	// Does is its actions, in words.
	Does []string `json:"does"`
}

// ExplainedOrigin is one of the origin group's.
type ExplainedOrigin struct {
	// URL is where it is.
	URL string `json:"url"`
	// Enabled is as in the document.
	Enabled bool `json:"enabled"`
	// Healthy is as its probes and requests have found it.
	Healthy bool `json:"healthy"`
	// Reason says why it is not healthy.
	Reason string `json:"reason,omitempty"`
	// Share is the part of such requests that would try it first, from 0 to 1.
	Share float64 `json:"share"`
}

// ExplainedNode is how one node serves the request's tenant.
type ExplainedNode struct {
	// Name is the node's.
	Name string `json:"name"`
	TenantShard
}
