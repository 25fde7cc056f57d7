package disk

import (
	"errors"
	"io/fs"
	"os"
)

// MakeDirs makes each directory that is not there, in order, but never a parent. os.MkdirAll would
// bring back a data directory that has been removed, which is how its processes are told to end.
func MakeDirs(paths ...string) error {
	for _, path := range paths {
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
