package api

import (
	"time"

	"lintel/pipeline"
	"lintel/raftfsm"
)

// Token is a credential for the admin API.
type Token struct {
	// Name is how the audit trail names its holder.
	Name string `json:"name"`
	// Secret is given once, to whoever makes the token.
	Secret string       `json:"token,omitempty"`
	Role   raftfsm.Role `json:"role"`
	*raftfsm.Scope
	// Created is when it was made.
	Created time.Time `json:"created"`
	// Author is who made it.
	Author string `json:"author"`
	// Expires is when it ends, if it does.
	Expires time.Time `json:"expires,omitzero"`
	// Expired says that it has.
	Expired bool `json:"expired,omitempty"`
}

// TokenPage lists tokens by name.
type TokenPage struct {
	Tokens []Token `json:"tokens"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// TokenRequest asks for a new token.
type TokenRequest struct {
	// Name is how the audit trail will name its holder.
	Name string `json:"name"`
	// Role is what it may do.
	Role raftfsm.Role `json:"role"`
	*raftfsm.Scope
	// ExpiresIn is how long it lasts. Without this or expires, it lasts until it is revoked.
	ExpiresIn pipeline.Duration `json:"expires_in,omitempty"`
	// Expires is when it ends.
	Expires time.Time `json:"expires,omitzero"`
}
