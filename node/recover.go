package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"lintel/node/cluster"
	"lintel/node/datadir"
	"lintel/raftfsm"
)

// Recovery is what Recover did.
type Recovery struct {
	raftfsm.Recovery
	Name string
	// Backup is the directory that holds raft/ and node.json as they were.
	Backup string
}

// Recover makes the node in a data directory a cluster of one. Its `lintel node` must not run; its
// workers may.
func Recover(dataDir string) (done Recovery, err error) {
	if pid, err := datadir.Holder(dataDir); err != nil {
		return done, err
	} else if pid != 0 {
		return done, fmt.Errorf("the node in %s is running, with pid %d: end it first, with `lintel stop --data-dir %[1]s`", dataDir, pid)
	}
	dir, err := datadir.Lock(dataDir)
	if err != nil {
		return done, err
	}
	defer dir.Unlock()
	identity, err := dir.Identity()
	switch {
	case err != nil:
		return done, err
	case identity.Cluster == "" || !raftfsm.Exists(dir.Raft()):
		return done, fmt.Errorf("%s holds no cluster's state: recover another node", dir.Path)
	}
	done.Name = identity.Name
	if done.Backup, err = backUp(dir); err != nil {
		return done, fmt.Errorf("cannot back up %s, so nothing was changed: %w", dir.Raft(), err)
	}
	done.Recovery, err = raftfsm.Recover(dir.Raft(), identity.ID, func() error {
		identity.Cluster, identity.Dismissed = cluster.RecoveredID(identity.Cluster), ""
		return dir.Keep(identity)
	})
	if err != nil {
		return done, fmt.Errorf("%w. What there was before is in %s", err, done.Backup)
	}
	return done, nil
}

func backUp(dir *datadir.Dir) (string, error) {
	backup, err := os.MkdirTemp(dir.Path, "before-recovery-"+time.Now().UTC().Format("20060102T150405Z")+"-")
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(dir.Raft())
	raft := filepath.Join(backup, filepath.Base(dir.Raft()))
	err = errors.Join(err, os.Mkdir(raft, 0o700), copyInto(backup, dir.IdentityFile()))
	for i := 0; i < len(files) && err == nil; i++ {
		err = copyInto(raft, filepath.Join(dir.Raft(), files[i].Name()))
	}
	if err := errors.Join(err, syncPath(raft), syncPath(backup), syncPath(dir.Path)); err != nil {
		return "", errors.Join(err, os.RemoveAll(backup))
	}
	return backup, nil
}

func copyInto(dir, path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(filepath.Join(dir, filepath.Base(path)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Sync(), to.Close())
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
