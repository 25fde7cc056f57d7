package api

import "time"

// Traffic is a tenant's recent requests, summed over the nodes.
type Traffic struct {
	// Step is the seconds that each point covers.
	Step int `json:"step"`
	// Points come oldest first, one for every step, from the first that any node has kept.
	Points     []TrafficPoint `json:"points"`
	Unanswered []Silence      `json:"unanswered"`
}

// TrafficPoint is the step that begins at Time.
type TrafficPoint struct {
	// Time is when it begins.
	Time time.Time `json:"time"`
	// Requests counts those that ended in it.
	Requests uint64 `json:"requests"`
	// Errors are 5xx and broken replies.
	Errors uint64 `json:"errors"`
	// Mean is the average wait for a reply's head, in milliseconds.
	Mean float64 `json:"mean_ms"`
	// P50 and P99 are upper bounds on that wait, in milliseconds: 25, 50, 100, 200,
	// 400 or 800, and 1600 for any longer. They are 0 if there was no request.
	P50 int `json:"p50_ms"`
	P99 int `json:"p99_ms"`
	// Partial is set if a node that answered has not kept this step.
	Partial bool `json:"partial,omitempty"`
}
