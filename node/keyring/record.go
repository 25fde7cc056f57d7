package keyring

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const format = 1

// ErrUnknownSecret means that a stored ring does not open with the secret given.
var ErrUnknownSecret = errors.New("the secret given is neither the cluster's nor the one that this node last started with")

// Record is what a node must store, so that a restart finds its Ring as it was.
type Record struct {
	// File is for Open. It gives nothing away without one of Openers.
	File []byte
	// Openers are the secrets that the node may next be started with.
	Openers []string
	// Secret is the cluster's; during a rotation, the old one.
	Secret string
}

// file has a copy of its contents for each opener.
type file struct {
	Format int      `json:"format"`
	Copies [][]byte `json:"copies"`
}

type contents struct {
	Current   string `json:"current"`
	Next      string `json:"next,omitempty"`
	UsingNext bool   `json:"using_next,omitempty"`
	Given     string `json:"given"` // a Key's Name
}

// Open returns the ring of a node that was started with secret. stored is the
// File that keep last got, or nil if there has been no rotation. It takes tens
// of milliseconds for each secret, on purpose.
func Open(secret string, stored []byte, keep func(Record) error) (*Ring, error) {
	given, err := derive(secret)
	if err != nil {
		return nil, err
	}
	r := &Ring{given: given, keep: keep}
	if stored == nil {
		r.held.Store(&held{current: given})
		return r, nil
	}
	c, err := read(stored, given)
	if err != nil {
		return nil, err
	}
	current, currentErr := r.key(c.Current)
	next, nextErr := r.key(c.Next)
	if err := cmp.Or(currentErr, nextErr); err != nil {
		return nil, err
	}
	h := &held{current: current, next: next, usingNext: c.UsingNext}
	r.held.Store(h)
	if c.Given != given.Name { // the old command line is gone, so its secret need open nothing
		return r, r.store(h)
	}
	return r, nil
}

func (r *Ring) key(secret string) (*Key, error) {
	switch secret {
	case "":
		return nil, nil
	case r.given.secret:
		return r.given, nil
	}
	return derive(secret)
}

func read(stored []byte, given *Key) (c contents, err error) {
	var f file
	switch {
	case json.Unmarshal(stored, &f) != nil || len(f.Copies) == 0:
		return c, errors.New("it is damaged: remove it, and give the cluster's present secret")
	case f.Format > format:
		return c, fmt.Errorf("it was written by a newer lintel (format %d): run that one", f.Format)
	}
	for _, sealed := range f.Copies {
		if plain, ok := unseal(given.file, sealed); ok {
			err = json.Unmarshal(plain, &c)
			return c, err
		}
	}
	return c, ErrUnknownSecret
}

func (r *Ring) store(h *held) error {
	c := contents{Current: h.current.secret, UsingNext: h.usingNext, Given: r.given.Name}
	if h.next != nil {
		c.Next = h.next.secret
	}
	plain, err := json.Marshal(c)
	if err != nil {
		return err
	}
	f, record := file{Format: format}, Record{Secret: c.Current}
	for _, key := range append(h.keys(), r.given) {
		if !slices.Contains(record.Openers, key.secret) {
			record.Openers = append(record.Openers, key.secret)
			f.Copies = append(f.Copies, seal(key.file, plain))
		}
	}
	if record.File, err = json.Marshal(f); err != nil {
		return err
	}
	return r.keep(record)
}
