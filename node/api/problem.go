package api

import (
	"lintel/cache/tenant"
)

// Problem is an error as RFC 9457 writes it. Programs should go by its code.
type Problem struct {
	Title   string        `json:"title"`
	Status  int           `json:"status"`
	Code    string        `json:"code"`
	Detail  string        `json:"detail"`
	Errors  tenant.Errors `json:"errors,omitempty"`
	Rollout *Rollout      `json:"rollout,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }
