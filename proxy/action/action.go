// Package action is the worker's side of edge actions: the event that a tenant's script is shown, and what
// is made of the one that it returns. The script itself runs elsewhere, behind script.Runners.
//
// A Set is safe for concurrent use. An Event and its Changes belong to one request.
//
// Whatever comes back is untrusted. Read checks all of it before any is applied, so a call that
// fails has changed nothing.
package action

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/action/script"
)

const (
	// linesPerSecond bounds what one revision's scripts log through one worker.
	linesPerSecond = 50
	// actionCost is the bytes of heap that an action takes besides its script.
	actionCost = 256
)

// Hook is where in a request's passage a script is called. The numbers are the event's hook_point.
type Hook int

// The hooks.
const (
	AtRequest  Hook = 0
	AtResponse Hook = 3
)

func (h Hook) String() string {
	if h == AtRequest {
		return "request"
	}
	return "response"
}

// Action is a script, and the terms on which it is called.
type Action struct {
	Name    string
	Script  script.Script
	Rejects bool

	hooks [AtResponse + 1]struct {
		called bool
		proven atomic.Bool
	}
}

// CalledAt reports whether the action has a hook.
func (a *Action) CalledAt(h Hook) bool { return a.hooks[h].called }

// NoteSuccess records that a call at a hook has succeeded.
func (a *Action) NoteSuccess(h Hook) { a.hooks[h].proven.Store(true) }

// Proven reports whether any has.
func (a *Action) Proven(h Hook) bool { return a.hooks[h].proven.Load() }

// Set is the actions of one revision.
type Set struct {
	// All are in the order of the translated tenant.
	All []*Action

	mu     sync.Mutex
	second int64
	logged int
}

// Compile returns nil for a tenant that has no actions. It copies what it keeps.
func Compile(t *fb.Tenant) *Set {
	if t.ActionsLength() == 0 {
		return nil
	}
	set := new(Set)
	var source fb.EdgeAction
	for i := range t.ActionsLength() {
		t.Actions(&source, i)
		a := &Action{Name: string(source.Name()), Rejects: source.Rejects(), Script: script.Script{
			Digest: sha256.Sum256(source.Source()), Source: string(source.Source()),
			Timeout: time.Duration(source.Timeout()), Memory: int(source.Memory()),
		}}
		a.hooks[AtRequest].called, a.hooks[AtResponse].called = source.AtRequest(), source.AtResponse()
		set.All = append(set.All, a)
	}
	return set
}

// Cost estimates the heap that a tenant's actions take once they are compiled.
func Cost(t *fb.Tenant) (cost int) {
	var source fb.EdgeAction
	for i := range t.ActionsLength() {
		t.Actions(&source, i)
		cost += actionCost + len(source.Source())
	}
	return cost
}

// Index finds an action in All, or returns -1. The set may be nil.
func (s *Set) Index(name []byte) int {
	for i := 0; s != nil && i < len(s.All); i++ {
		if s.All[i].Name == string(name) {
			return i
		}
	}
	return -1
}

// MayLog returns how many of some lines are within the set's rate, and counts those.
func (s *Set) MayLog(lines int, now time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Unix() != s.second {
		s.second, s.logged = now.Unix(), 0
	}
	lines = min(lines, linesPerSecond-s.logged)
	s.logged += lines
	return lines
}
