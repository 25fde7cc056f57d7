package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"lintel/node/rundir"
)

// forOthers are the permissions of anybody but the owner.
const forOthers fs.FileMode = 0o077

// makePrivate tightens a directory that others may enter, such as a copy, and what a node keeps in it.
// Whatever else is there is left as it is.
func makePrivate(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil || info.Mode()&forOthers == 0:
		return err
	case info.Mode()&fs.ModeSticky != 0:
		return fmt.Errorf("%s is shared between users: give --data-dir a directory of its own", path)
	}
	if err := os.Chmod(path, info.Mode()&^forOthers); err != nil {
		return fmt.Errorf("others may read it, and only its owner can change that: %w", err)
	}
	d, run := Dir{Path: path}, rundir.Of(path)
	ours := []string{d.Raft(), d.AuthorityFile(), string(run), rundir.CacheOf(path), rundir.JournalOf(path), rundir.WarmListOf(path), rundir.ReservedOf(path)}
	for _, name := range []string{lockFile, identityFile, SecretFile, TokenFile, keyFile, servedFile} {
		ours = append(ours, filepath.Join(path, name))
	}
	for _, root := range ours {
		if err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if name == run.Builds() {
				return fs.SkipDir // they are links to the installed program
			}
			if err == nil {
				err = tighten(name, entry)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func tighten(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return err
	}
	return os.Chmod(name, info.Mode()&^forOthers)
}
