package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"lintel/node/credential"
	"lintel/node/datadir"
	"lintel/node/keyring"
)

// findSecret takes the one in the data directory if none was given, and insists on one off loopback.
func (c *Config) findSecret() (err error) {
	if c.Secret == "" {
		path := filepath.Join(c.DataDir, datadir.SecretFile)
		if c.Secret, err = credential.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return err
		}
		credential.WarnIfExposed(c.Log, path)
		c.Secret = cmp.Or(c.Secret, c.Luggage.Secret)
	}
	if f, exposed := c.exposed(); exposed && c.Secret == "" {
		return fmt.Errorf("%s %s is not a loopback address, so it needs a cluster secret: on the first machine `lintel init` makes one, and the others take it by --secret-file or --secret", f.flag, f.value)
	}
	return nil
}

// exposed returns the flag that opens the cluster port to other machines, if one does.
func (c *Config) exposed() (flagValue, bool) {
	for _, f := range []flagValue{{"--cluster", c.Cluster}, {"--advertise", c.Advertise}} {
		if f.value != "" && f.checkAddress() == nil && !isLoopback(f.value) {
			return f, true
		}
	}
	return flagValue{}, false
}

// protectPort stretches the secret, which is slow on purpose, so it comes after traffic has started.
func (n *node) protectPort() error {
	if n.config.Secret == "" {
		n.port.Protect(nil, n.config.Log)
		return nil
	}
	stored, err := n.dir.Keyring()
	if err != nil {
		return err
	}
	keys, err := keyring.Open(n.config.Secret, stored, n.keepKeyring)
	switch {
	case errors.Is(err, keyring.ErrUnknownSecret):
		return fmt.Errorf("the cluster secret has been rotated, and %w: give the present one with --secret-file or --secret", err)
	case err != nil:
		return fmt.Errorf("%s: %w", n.dir.KeyringFile(), err)
	case keys.Outdated():
		n.config.Log.Warn("the cluster secret has been rotated, and this node was started with an old one; it works, but give it the new one with --secret-file or --secret, so that the old no longer opens this data directory")
	}
	n.port.Protect(keys, n.config.Log)
	return nil
}

// keepKeyring stores the keyring last: until then, the step has not been taken and is asked for again.
func (n *node) keepKeyring(r keyring.Record) error {
	if err := n.dir.RewrapKey(r.Openers...); err != nil {
		return err
	}
	return n.dir.KeepKeyring(r.File, r.Secret)
}
