// Package datadir owns a node's data directory: its layout, the lock that
// keeps it to one node at a time, and the identity stored in it.
//
//	node.json      who this node is, and the addresses that it last had
//	node.lock      held by the running `lintel node`
//	secret         the cluster secret, if `lintel init` put it there; admin-token likewise
//	keyring.json   where a rotation of the secret stands, sealed
//	authority.pem  the cluster's certificate authority, sealed, for the workers
//	data-key.json  the key that seals the cluster's secrets, wrapped under the cluster secret
//	reserved       the members' admin and cluster addresses, which the workers dial for no tenant
//	served         the log index of the latest state that this node has served from
//	raft/          the log and the state
//	cache/         translated tenants and the hostmap
//	responses/     what the response cache has stored
//	purges/        which stored responses are void
//	run/           the sockets and locks of the serving processes
package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lintel/cache/store/disk"
	"lintel/node/rundir"
)

const lockFile = "node.lock"

// Dir is a data directory that this process has locked.
type Dir struct {
	// Path is absolute.
	Path string
	lock *os.File
	keys keyState
}

// Lock makes the directory if need be, and takes it for this process.
func Lock(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err = os.MkdirAll(path, 0o700); err == nil {
		err = makePrivate(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(path, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	// A record lock, unlike flock, names its holder, and children never inherit it.
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		defer lock.Close()
		if pid, _ := holder(lock); pid != 0 {
			return nil, fmt.Errorf("the data directory %s is locked: it is in use by the node with pid %d; stop that one, or give another --data-dir", path, pid)
		}
		return nil, fmt.Errorf("cannot lock the data directory %s: %w", path, err)
	}
	return &Dir{Path: path, lock: lock}, nil
}

// Unlock lets another node have the directory.
func (d *Dir) Unlock() { d.lock.Close() }

// Raft returns the directory of the node's Raft replica.
func (d *Dir) Raft() string { return filepath.Join(d.Path, "raft") }

// AuthorityFile returns where the workers find the certificate authority.
func (d *Dir) AuthorityFile() string { return filepath.Join(d.Path, "authority.pem") }

// KeepAuthority stores the certificate authority, so that TLS needs no Raft.
func (d *Dir) KeepAuthority(authority []byte) error { return update(d.AuthorityFile(), authority) }

// KeepReserved stores the addresses at which no origin may be.
func (d *Dir) KeepReserved(list []byte) error { return update(rundir.ReservedOf(d.Path), list) }

// update is replace, unless the file has that content already.
func update(path string, content []byte) error {
	if stored, _ := os.ReadFile(path); bytes.Equal(stored, content) {
		return nil
	}
	return replace(path, content)
}

// replace writes a file so that a crash leaves either the old one or the new.
func replace(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return disk.Install(file.Name(), path)
}

// Gone reports whether the directory has been deleted, or replaced by another.
func (d *Dir) Gone() bool {
	held, err := d.lock.Stat()
	if err != nil {
		return false
	}
	found, err := os.Stat(d.lock.Name())
	return errors.Is(err, fs.ErrNotExist) || (err == nil && !os.SameFile(held, found))
}

// Holder returns the pid of the node that runs in a directory, or 0. That node
// must not call it: closing the file would release its lock.
func Holder(path string) (int, error) {
	lock, err := os.Open(filepath.Join(path, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s is not a node's data directory: name the right one with --data-dir", path)
	}
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	return holder(lock)
}

func holder(lock *os.File) (int, error) {
	query := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_GETLK, &query); err != nil || query.Type == syscall.F_UNLCK {
		return 0, err
	}
	return int(query.Pid), nil
}
