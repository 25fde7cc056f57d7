package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"lintel/cache/vault"
)

const (
	keyFile   = "data-key.json"
	keyFormat = 1
)

// storedKey has the data key wrapped under each secret that opens it, or bare if there is no secret.
type storedKey struct {
	Format  int      `json:"format"`
	Wrapped [][]byte `json:"wrapped,omitempty"`
	Bare    []byte   `json:"bare,omitempty"`
}

// keyState is what it takes to write the key's file again.
type keyState struct {
	mu      sync.Mutex
	key     *vault.Key
	secrets []string
}

// OpenKey returns the cluster's data key, or nil if the directory has none. Any of the secrets may
// open it, and an empty one is none. A key that was bare is wrapped as soon as there is a secret.
func (d *Dir) OpenKey(secrets ...string) (*vault.Key, error) {
	d.keys.mu.Lock()
	defer d.keys.mu.Unlock()
	d.keys.secrets = given(secrets)
	path := filepath.Join(d.Path, keyFile)
	text, err := os.ReadFile(path)
	var stored storedKey
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case json.Unmarshal(text, &stored) != nil:
		return nil, damagedKey(path)
	case stored.Format > keyFormat:
		return nil, fmt.Errorf("%s was written by a newer lintel (format %d): run that one", path, stored.Format)
	case len(stored.Wrapped) > 0:
		d.keys.key, err = stored.unwrap(path, d.keys.secrets)
		return d.keys.key, err
	}
	if d.keys.key, err = vault.ParseKey(stored.Bare); err != nil {
		return nil, damagedKey(path)
	}
	if len(d.keys.secrets) > 0 {
		err = d.writeKey()
	}
	return d.keys.key, err
}

func damagedKey(path string) error {
	return fmt.Errorf("%s is damaged: restore it, or delete it if another member is running, which then gives this node the key again", path)
}

func (s storedKey) unwrap(path string, secrets []string) (*vault.Key, error) {
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%s is locked with the cluster secret: give that with --secret-file or --secret", path)
	}
	for _, secret := range secrets {
		for _, wrapped := range s.Wrapped {
			if key, err := vault.Unwrap(wrapped, secret); err == nil {
				return key, nil
			}
		}
	}
	return nil, fmt.Errorf("the cluster secret does not open %s: give the secret that this node last ran with, by --secret-file or --secret; nothing has been changed", path)
}

// KeepKey stores the data key, under the secrets that OpenKey or RewrapKey was last given.
func (d *Dir) KeepKey(key *vault.Key) error {
	d.keys.mu.Lock()
	defer d.keys.mu.Unlock()
	d.keys.key = key
	return d.writeKey()
}

// RewrapKey makes any of the secrets open the data key, and no other.
func (d *Dir) RewrapKey(secrets ...string) error {
	d.keys.mu.Lock()
	defer d.keys.mu.Unlock()
	if secrets = given(secrets); len(secrets) == 0 {
		return errors.New("there is no secret to wrap the data key under")
	}
	if d.keys.secrets = secrets; d.keys.key == nil {
		return nil
	}
	return d.writeKey()
}

// DropKey removes the key of a cluster that was never founded.
func (d *Dir) DropKey() error {
	if err := os.Remove(filepath.Join(d.Path, keyFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *Dir) writeKey() error {
	stored := storedKey{Format: keyFormat}
	for _, secret := range d.keys.secrets {
		stored.Wrapped = append(stored.Wrapped, d.keys.key.Wrap(secret))
	}
	if stored.Wrapped == nil {
		stored.Bare = d.keys.key.Bytes()
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return replace(filepath.Join(d.Path, keyFile), append(text, '\n'))
}

func given(secrets []string) []string {
	return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return secret == "" })
}
