package api

import (
	"lintel/cache/tenant"
)

// Problem is an error as RFC 9457 writes it. Programs should go by its code.
type Problem struct {
	// Title is the status in words.
	Title string `json:"title"`
	// Status is the answer's.
	Status int `json:"status"`
	// Code is the kind of problem, and stays the same from release to release.
	Code string `json:"code"`
	// Detail says what happened, for people.
	Detail string `json:"detail"`
	// Errors are the mistakes in a document, up to 100.
	Errors tenant.Errors `json:"errors,omitempty"`
	// Rollout is the one that was waited for, if it did not complete.
	Rollout *Rollout `json:"rollout,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }
