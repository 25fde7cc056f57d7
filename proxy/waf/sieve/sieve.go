// Package sieve rules out, at one table lookup a character, the texts that a regular expression cannot match.
//
// A Sieve is a deterministic automaton whose states are built as texts reach them. It is exact for ASCII.
// It takes all other characters for one, so it may pass a text that does not match, but never stops one that does.
//
// Everything is safe for concurrent use, and a path that has been walked before takes no lock. The sieves of
// one Set share a bound on memory. When that is reached they all start again, and texts that are under way pass.
package sieve

import (
	"regexp/syntax"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

// Set is sieves that share a bound on the memory of their states.
type Set struct {
	limit int64
	used  atomic.Int64

	mu     sync.Mutex
	sieves []*Sieve
}

// NewSet returns a set whose states take about limit bytes at most.
func NewSet(limit int64) *Set { return &Set{limit: limit} }

// Sieve is the automaton of one expression.
type Sieve struct {
	set     *Set
	prog    *syntax.Prog
	classes classes
	graph   atomic.Pointer[graph] // nil until it is needed
}

// Add takes an expression as package regexp does.
func (set *Set) Add(expression string) (*Sieve, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	s := &Sieve{set: set, prog: prog, classes: classesOf(prog)}
	set.mu.Lock()
	defer set.mu.Unlock()
	set.sieves = append(set.sieves, s)
	return s, nil
}

// spend reports whether there was room.
func (set *Set) spend(bytes int) bool {
	if set.used.Add(int64(bytes)) <= set.limit {
		return true
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, s := range set.sieves {
		s.graph.Store(nil)
	}
	set.used.Store(0)
	return false
}

// MayMatch is false only if the expression matches nowhere in text.
func (s *Sieve) MayMatch(text string) bool {
	g := s.graph.Load()
	if g == nil {
		g = s.newGraph()
		s.graph.Store(g)
	}
	at := g.start
	for _, c := range text {
		class := s.classes.of[min(c, utf8.RuneSelf)]
		next := at.next[class].Load()
		if next == nil {
			next = s.extend(g, at, class)
		}
		if at = next; at == g.passed {
			return true
		}
	}
	end := at.next[endOfText].Load()
	if end == nil {
		end = s.extend(g, at, endOfText)
	}
	return end == g.passed
}
