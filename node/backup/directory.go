package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	stampLayout = "20060102T150405.000Z"
	extension   = ".backup"
	// unfinished follows the name of a file that is still being written, and precedes a random number.
	unfinished = ".partial-"
)

// Create makes a private, durable file that appears whole or not at all, and never in place of another.
func Create(path string, write func(io.Writer) error) (size int64, err error) {
	taken := fmt.Errorf("%s exists, and is never overwritten: choose another name", path)
	if _, err := os.Lstat(path); err == nil {
		return 0, taken
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+unfinished)
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file); err != nil {
		return 0, err
	}
	size, err = file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	// A link, unlike a rename, fails if the name has been taken meanwhile. Some file systems have none.
	if os.Link(file.Name(), path) != nil {
		if _, err := os.Lstat(path); err == nil {
			return 0, taken
		}
		if err := os.Rename(file.Name(), path); err != nil {
			return 0, err
		}
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	return size, errors.Join(dir.Sync(), dir.Close())
}

// CheckOutside refuses a directory, which need not exist yet, that is in the data directory or leads there.
func CheckOutside(path, dataDir string) error {
	data, err := os.Stat(dataDir)
	if err != nil {
		return err
	}
	at, err := nearestExisting(filepath.Clean(path))
	if err != nil {
		return err
	}
	for ; ; at = filepath.Dir(at) {
		if found, err := os.Stat(at); err == nil && os.SameFile(found, data) {
			return fmt.Errorf("%s is inside the data directory %s, and would be lost with it", path, dataDir)
		}
		if at == filepath.Dir(at) {
			return nil
		}
	}
}

// nearestExisting resolves as much of a path as there is. It fails on a link that leads nowhere yet.
func nearestExisting(path string) (string, error) {
	for {
		_, err := os.Lstat(path)
		if missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR); !missing || path == filepath.Dir(path) {
			return filepath.EvalSymlinks(path)
		}
		path = filepath.Dir(path)
	}
}

// directory is where one cluster's backups are kept, maybe among other files.
type directory struct{ path, cluster string }

func (d *directory) prepare(dataDir string) error {
	d.path = filepath.Clean(d.path)
	if err := CheckOutside(d.path, dataDir); err != nil {
		return err
	}
	return os.MkdirAll(d.path, 0o700)
}

func (d *directory) prefix() string { return "lintel-" + d.cluster + "-" }

func (d *directory) nameAt(t time.Time) string {
	return d.prefix() + t.UTC().Format(stampLayout) + extension
}

// timeOf is the reverse of nameAt.
func (d *directory) timeOf(name string) (t time.Time, ours bool) {
	t, err := time.Parse(stampLayout, strings.TrimSuffix(strings.TrimPrefix(name, d.prefix()), extension))
	return t, err == nil && d.nameAt(t) == name
}

// thin leaves keep of this cluster's backups, or with 0 all, and deletes what crashes have left unfinished.
// The one just written stays, whatever the clock said of the others.
func (d *directory) thin(keep int, written string) error {
	files, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	kept := 1
	for _, file := range slices.Backward(files) {
		name, drop := file.Name(), false
		if !file.Type().IsRegular() || name == written {
			continue
		}
		if _, ours := d.timeOf(name); ours {
			kept++
			drop = keep > 0 && kept > keep
		} else if intended, _, partial := strings.Cut(name, unfinished); partial {
			begun, ours := d.timeOf(strings.TrimPrefix(intended, "."))
			drop = ours && time.Since(begun) > 2*maxDuration
		}
		if !drop {
			continue
		}
		// Another node may share the directory.
		if err := os.Remove(filepath.Join(d.path, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
