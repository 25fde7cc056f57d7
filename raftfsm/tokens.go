package raftfsm

import (
	"bytes"
	"fmt"
	"time"
)

// MaxTokens is how many a cluster keeps.
const MaxTokens = 10_000

const tokens table[Token] = "tokens" // name →

// TooManyTokens refuses one more than MaxTokens.
const TooManyTokens Code = "too_many_tokens"

// Role is what a token may do. Each includes the one before.
type Role string

// The roles.
const (
	Reader        Role = "read"
	Writer        Role = "write"
	Administrator Role = "admin"
)

// Token is a named right to use the admin API.
type Token struct {
	Name string `json:"name"`
	// Hash is the SHA-256 of its secret, which is random and so needs no slower one.
	Hash  []byte `json:"hash"`
	Role  Role   `json:"role"`
	Scope *Scope `json:"scope,omitempty"`
	// Expires is zero for never.
	Expires time.Time `json:"expires,omitzero"`
	Created time.Time `json:"created,omitzero"`
	Author  string    `json:"author,omitempty"`
}

// ExpiredAt reports whether the token's time is up.
func (t Token) ExpiredAt(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

// Revocation ends a token. It has the hash, so that a repeat spares a later token of the same name.
type Revocation struct {
	Name string `json:"name"`
	Hash []byte `json:"hash"`
}

// Token finds one by its name, expired or not.
func (v View) Token(name string) (Token, bool) { return tokens.get(v.txn, []byte(name)) }

// Tokens returns up to limit of them, in the order of their names, after the one given.
func (v View) Tokens(after string, limit int) []Token {
	var page []Token
	for _, token := range tokens.scan(v.txn, nil, under(after)) {
		if len(page) == limit {
			break
		}
		page = append(page, token)
	}
	return page
}

// grant stores a token. One that has expired gives up its name, or its room, when that is needed.
func (a *applier) grant(t Token) Result {
	switch held, taken := a.Token(t.Name); {
	case taken && bytes.Equal(held.Hash, t.Hash):
		return Result{}
	case taken && !held.ExpiredAt(a.now):
		return refusal(NameTaken, fmt.Sprintf("there is already a token %q: revoke it, or choose another name", t.Name))
	case !taken && !a.makeRoomForToken():
		return refusal(TooManyTokens, fmt.Sprintf("there are %d tokens, which is the most: revoke one first", MaxTokens))
	}
	t.Created, t.Author = a.now, a.author
	tokens.put(a.txn, []byte(t.Name), t)
	message := fmt.Sprintf("the token %s was made, with the role %s", t.Name, t.Role)
	if t.Scope != nil {
		message += fmt.Sprintf(", for the tenants %v", t.Scope.Tenants)
	}
	if !t.Expires.IsZero() {
		message += ", until " + t.Expires.Format(time.RFC3339)
	}
	a.tell(Event{Type: "token_created", Message: message})
	return Result{}
}

func (a *applier) makeRoomForToken() bool {
	held := 0
	for range blobs(tokens).scan(a.txn, nil, nil) {
		held++
	}
	if held < MaxTokens {
		return true
	}
	for _, t := range a.Tokens("", held) {
		if t.ExpiredAt(a.now) {
			tokens.remove(a.txn, []byte(t.Name))
			held--
		}
	}
	return held < MaxTokens
}

func (a *applier) revoke(r Revocation) {
	if held, ok := a.Token(r.Name); ok && bytes.Equal(held.Hash, r.Hash) {
		tokens.remove(a.txn, []byte(r.Name))
		a.tell(Event{Type: "token_revoked", Message: fmt.Sprintf("the token %s was revoked", r.Name)})
	}
}
