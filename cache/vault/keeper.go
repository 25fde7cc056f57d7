package vault

import (
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long Open waits for a key that is on its way to a process which has just started.
const patience = 2 * time.Second

// Keeper holds the data key of a process, which may start without it. A nil Keeper never has one.
type Keeper struct {
	key     atomic.Pointer[Key]
	once    sync.Once
	arrived chan struct{}
}

// NewKeeper returns a keeper of key, which may be nil.
func NewKeeper(key *Key) *Keeper {
	k := &Keeper{arrived: make(chan struct{})}
	if key != nil {
		k.Set(key)
	}
	return k
}

// Set gives it the key.
func (k *Keeper) Set(key *Key) {
	k.key.Store(key)
	k.once.Do(func() { close(k.arrived) })
}

// Take is Set for a key that has come in a message.
func (k *Keeper) Take(raw []byte) error {
	key, err := ParseKey(raw)
	if err == nil {
		k.Set(key)
	}
	return err
}

// Arrived is closed once there is a key.
func (k *Keeper) Arrived() <-chan struct{} { return k.arrived }

// Key returns the key or ErrNoKey, at once.
func (k *Keeper) Key() (*Key, error) {
	if k == nil || k.key.Load() == nil {
		return nil, ErrNoKey
	}
	return k.key.Load(), nil
}

// Open is Key.Open. Only what is sealed waits for the key.
func (k *Keeper) Open(stored []byte) ([]byte, error) {
	if k != nil && IsSealed(stored) {
		select {
		case <-k.arrived:
		case <-time.After(patience):
		}
	}
	key, _ := k.Key() // a nil key says so itself, if it is needed
	return key.Open(stored)
}
