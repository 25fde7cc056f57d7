// Package keyring turns the cluster secret into keys, and holds a node's place
// in a rotation of it.
//
// A rotation takes every member through three stages, and no member enters one
// before all have passed the one before. So any two can always talk. Each stage
// is stored before it takes effect, and may be asked for again.
//
// A Ring is safe for concurrent use. A stage that cannot be stored changes nothing.
package keyring

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// Stage is a step of a rotation.
type Stage string

// The stages, in order.
const (
	Accept Stage = "accept" // hear the new secret, and send with the old
	Use    Stage = "use"    // send with the new, and still hear the old
	Drop   Stage = "drop"   // know only the new
)

// ErrRotating refuses a rotation while one to another secret is under way.
var ErrRotating = errors.New("a rotation to another secret is under way")

// Ring is the keys that a node holds: one, or two during a rotation.
type Ring struct {
	// given is what the node was started with, which may have been rotated away.
	given *Key
	keep  func(Record) error

	advancing sync.Mutex
	held      atomic.Pointer[held]
}

type held struct {
	current, next *Key
	usingNext     bool
}

func (h *held) keys() []*Key {
	if h.next == nil {
		return []*Key{h.current}
	}
	return []*Key{h.next, h.current}
}

// Keys returns the keys that are accepted, the newest first.
func (r *Ring) Keys() []*Key { return r.held.Load().keys() }

// Secrets returns those of Keys. A nil Ring has none.
func (r *Ring) Secrets() (secrets []string) {
	if r != nil {
		for _, key := range r.Keys() {
			secrets = append(secrets, key.secret)
		}
	}
	return secrets
}

// Next returns the secret that a rotation under way leads to, or "".
func (r *Ring) Next() string {
	if next := r.held.Load().next; next != nil {
		return next.secret
	}
	return ""
}

// Outdated reports whether the secret that the node was started with is no longer accepted.
func (r *Ring) Outdated() bool {
	return !slices.ContainsFunc(r.Keys(), func(k *Key) bool { return k.Name == r.given.Name })
}

// Seal encrypts a packet.
func (r *Ring) Seal(packet []byte) []byte {
	h := r.held.Load()
	if h.usingNext {
		return seal(h.next.packets, packet)
	}
	return seal(h.current.packets, packet)
}

// Unseal decrypts a packet, if an accepted key sealed it.
func (r *Ring) Unseal(sealed []byte) ([]byte, bool) {
	for _, key := range r.Keys() {
		if packet, ok := unseal(key.packets, sealed); ok {
			return packet, true
		}
	}
	return nil, false
}

// Advance takes the ring to a stage of the rotation to secret, unless it has come that far.
func (r *Ring) Advance(secret string, stage Stage) (moved bool, err error) {
	r.advancing.Lock()
	defer r.advancing.Unlock()
	before := r.held.Load()
	after := *before
	switch {
	case before.next != nil && before.next.secret != secret:
		return false, ErrRotating
	case before.current.secret == secret:
		return false, nil
	case before.next == nil:
		if after.next, err = derive(secret); err != nil {
			return false, err
		}
	}
	switch stage {
	case Use:
		after.usingNext = true
	case Drop:
		after = held{current: after.next}
	}
	if after == *before {
		return false, nil
	}
	if err := r.store(&after); err != nil {
		return false, err
	}
	r.held.Store(&after)
	if stage == Drop {
		before.current.drop()
	}
	return true, nil
}
