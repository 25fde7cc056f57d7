package datadir

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	identityFile   = "node.json"
	identityFormat = 1
)

// Identity is what a node keeps about itself between starts.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Name   string `json:"name"`
	// Cluster is empty until the node has founded or joined one.
	Cluster string `json:"cluster,omitempty"`
	// Pool is the one that it joined.
	Pool string `json:"pool,omitempty"`
	// Dismissed says why the node has ceased to be a member, if it has.
	Dismissed string `json:"dismissed,omitempty"`
	// Founder is set by `lintel init`: this node may found a cluster, wherever it listens.
	Founder bool `json:"founder,omitempty"`
	// PortOffset is how far the default addresses had to step up.
	PortOffset int `json:"port_offset"`
}

// NewID returns a random node id.
func NewID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

// IdentityFile returns where the identity is stored.
func (d *Dir) IdentityFile() string { return filepath.Join(d.Path, identityFile) }

// Identity returns the stored identity, or a new one that is not stored yet.
func (d *Dir) Identity() (Identity, error) {
	path := d.IdentityFile()
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id := NewID()
		return Identity{ID: id, Name: "node-" + id[:6]}, nil
	}
	var identity Identity
	switch {
	case err != nil:
		return identity, err
	case json.Unmarshal(stored, &identity) != nil || identity.ID == "":
		return identity, fmt.Errorf("%s is damaged: restore it, or start this node in a new --data-dir with --join", path)
	case identity.Format > identityFormat:
		return identity, fmt.Errorf("%s was written by a newer lintel (format %d): run that one", path, identity.Format)
	}
	return identity, nil
}

// Keep stores the identity.
func (d *Dir) Keep(identity Identity) error {
	identity.Format = identityFormat
	encoded, err := json.MarshalIndent(identity, "", "  ")
	if err != nil {
		return err
	}
	path, encoded := d.IdentityFile(), append(encoded, '\n')
	if stored, _ := os.ReadFile(path); bytes.Equal(stored, encoded) {
		return nil // a restart waits for no sync, and needs no free space
	}
	return replace(path, encoded)
}
