package sieve

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
)

// What a state takes besides its key: itself and its place in the map, and each edge.
const stateSize, edgeSize = 112, 8

// graph is the states that have been built since the set last started again.
type graph struct {
	start  *state
	passed *state // the expression has matched, or there was no room to find out

	mu     sync.Mutex
	states map[string]*state
}

type state struct {
	next []atomic.Pointer[state] // by class; nil until it is needed
	// key is the kind of the last character, and then the instructions that it led to, in order, at four bytes each.
	key string
}

// What assertions can tell of the last character. Each but the first is one of its kind.
const (
	afterNothing = 0
	afterLine    = '\n'
	afterWord    = 'a'
	afterOther   = ' '
)

func kindOf(c rune) byte {
	switch {
	case c == '\n':
		return afterLine
	case syntax.IsWordChar(c):
		return afterWord
	}
	return afterOther
}

func (s *Sieve) newGraph() *graph {
	return &graph{start: s.newState(string(rune(afterNothing))), passed: &state{}, states: map[string]*state{}}
}

func (s *Sieve) newState(key string) *state {
	return &state{next: make([]atomic.Pointer[state], len(s.classes.members)), key: key}
}

// extend builds one edge.
func (s *Sieve) extend(g *graph, from *state, class uint8) *state {
	if s.graph.Load() != g {
		return g.passed // it is no longer counted, so it must not grow
	}
	to := g.passed
	if key, matched := s.step(from.key, s.classes.members[class]); !matched {
		g.mu.Lock()
		defer g.mu.Unlock()
		if to = g.states[key]; to == nil {
			if !s.set.spend(stateSize + len(key) + edgeSize*len(from.next)) {
				return g.passed
			}
			to = s.newState(key)
			g.states[key] = to
		}
	}
	from.next[class].Store(to)
	return to
}

// step follows every thread of a state, and a new one, over c.
func (s *Sieve) step(key string, c rune) (next string, matched bool) {
	last := rune(key[0])
	if last == afterNothing {
		last = noCharacter
	}
	holds := syntax.EmptyOpContext(last, c)
	pending := []uint32{uint32(s.prog.Start)}
	for threads := []byte(key[1:]); len(threads) > 0; threads = threads[4:] {
		pending = append(pending, binary.LittleEndian.Uint32(threads))
	}

	var reached []uint32
	seen := make([]uint64, len(s.prog.Inst)/64+1)
	for len(pending) > 0 {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[pc/64]&(1<<(pc%64)) != 0 {
			continue
		}
		seen[pc/64] |= 1 << (pc % 64)
		switch inst := &s.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return "", true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				pending = append(pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if c != noCharacter && takes(inst, c) {
				reached = append(reached, inst.Out)
			}
		}
	}

	slices.Sort(reached)
	built := []byte{kindOf(c)}
	for _, pc := range slices.Compact(reached) {
		built = binary.LittleEndian.AppendUint32(built, pc)
	}
	return string(built), false
}
