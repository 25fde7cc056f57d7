package api

// Gate is what one of a stage's gates has seen since the rollout began, in that ring and the earlier ones.
type Gate struct {
	// Name is loading, crashes, origins, errors, collapse, latency or other_tenants.
	Name    string      `json:"name"`
	Verdict GateVerdict `json:"verdict"`
	// Detail gives the numbers in words.
	Detail string `json:"detail"`
	// Nodes, for loading, counts those that serve the change among those that were asked to.
	Nodes *Share `json:"nodes,omitempty"`
	// Count is how many crashes there were, or how many tenants have origins that cannot be reached.
	Count *int `json:"count,omitempty"`
	// New and Old count the requests that errors, collapse or latency holds against each revision.
	New *Share `json:"new,omitempty"`
	Old *Share `json:"old,omitempty"`
}

// Share is some among all.
type Share struct {
	// Count is the part.
	Count uint64 `json:"count"`
	// Of is the whole.
	Of uint64 `json:"of"`
}

// GateVerdict is how a gate stands. While its stage runs, any but a failure may still change.
type GateVerdict string

// The verdicts.
const (
	GatePass    GateVerdict = "pass"
	GateFail    GateVerdict = "fail"
	GateWaiting GateVerdict = "waiting"
	// GateTooLittleTraffic does not hold a change up.
	GateTooLittleTraffic GateVerdict = "too_little_traffic"
	// GateWaived means that there is no old revision to compare with, or that errors are expected.
	GateWaived GateVerdict = "waived"
)
