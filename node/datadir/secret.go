package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// The files in which `lintel init` leaves what a node would otherwise be given by flags.
const (
	SecretFile = "secret"
	TokenFile  = "admin-token"
)

// KeepCredential stores a secret in one of those files.
func (d *Dir) KeepCredential(file, secret string) error {
	return replace(filepath.Join(d.Path, file), []byte(secret+"\n"))
}

// KeyringFile returns where a rotation of the cluster secret is recorded.
func (d *Dir) KeyringFile() string { return filepath.Join(d.Path, "keyring.json") }

// Keyring returns what KeepKeyring stored, or nil.
func (d *Dir) Keyring() ([]byte, error) {
	stored, err := os.ReadFile(d.KeyringFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return stored, err
}

// KeepKeyring stores the keyring. If the directory has a SecretFile, that is kept up with secret.
func (d *Dir) KeepKeyring(keyring []byte, secret string) error {
	if _, err := os.Stat(filepath.Join(d.Path, SecretFile)); err == nil {
		if err := d.KeepCredential(SecretFile, secret); err != nil {
			return err
		}
	}
	return replace(d.KeyringFile(), keyring)
}
