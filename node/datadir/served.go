package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const servedFile = "served"

// Served returns the log index of the latest state from which a node has served, or 0 if that is not known.
func (d *Dir) Served(node string) (index uint64) {
	stored, _ := os.ReadFile(filepath.Join(d.Path, servedFile))
	var whose string
	if _, err := fmt.Sscanf(string(stored), "%d %s", &index, &whose); err != nil || whose != node {
		return 0
	}
	return index
}

// KeepServed stores that index apart from both the cache and the state, so that it outlives either.
// It overwrites in place, which needs no free space, and does not wait for the disk.
func (d *Dir) KeepServed(node string, index uint64) error {
	file, err := os.OpenFile(filepath.Join(d.Path, servedFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%020d %s\n", index, node)
	return errors.Join(err, file.Close())
}
