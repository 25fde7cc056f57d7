package depot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"lintel/cache/dataset"
	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/store/disk"
	"lintel/cache/tenant"
)

const (
	// recheckInterval is for damage that leaves a file's size and time as they were.
	recheckInterval = 10 * time.Minute
	// A failure is given again, without another attempt, for this long.
	troublePause = time.Second
	refusalPause = time.Minute
)

// stamp is a compiled file as it was when all of it was checked.
type stamp struct {
	info fs.FileInfo
	at   time.Time
}

type failure struct {
	err   error
	until time.Time
}

// Tried reports whether a file has been found sound, or has failed of late. It does no I/O.
func (d *Depot) Tried(digest string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, verified := d.verified[digest]
	_, failed := d.failures[digest]
	return verified || failed
}

// Prepare returns once a sound compiled file is at store.DatasetPath, and reports whether it had to
// make one. Only then does it call source, which writes the file as it was sent.
func (d *Depot) Prepare(ctx context.Context, digest string, source func(io.Writer) error) (made bool, err error) {
	if d.isSound(digest) {
		return false, nil
	}
	done, err := d.takeTurn(ctx)
	if err != nil {
		return false, err
	}
	defer done()
	if d.isSound(digest) {
		return false, nil
	}
	d.mu.Lock()
	last := d.failures[digest]
	d.mu.Unlock()
	if time.Now().Before(last.until) {
		return false, last.err
	}
	if err = d.make(ctx, digest, source); err == nil && !d.isSound(digest) {
		err = dataset.ErrDamaged
	}
	if err != nil {
		d.noteFailure(digest, err)
	}
	return err == nil, err
}

func (d *Depot) noteFailure(digest string, err error) {
	pause := troublePause
	if _, refused := errors.AsType[*Refusal](err); refused {
		pause = refusalPause
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failures[digest] = failure{err, time.Now().Add(pause)}
}

// isSound reads all of a file only if it has changed, or is due.
func (d *Depot) isSound(digest string) bool {
	path := store.DatasetPath(d.cache, digest)
	d.mu.Lock()
	last, known := d.verified[digest]
	d.mu.Unlock()
	info, err := os.Stat(path)
	if err == nil && known && isUnchanged(last.info, info) && time.Since(last.at) < recheckInterval {
		return true
	}
	if err == nil {
		var data *dataset.Data
		if data, err = dataset.Map(path); err == nil {
			data.Close()
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		delete(d.verified, digest)
		return false
	}
	d.verified[digest] = stamp{info, time.Now()}
	delete(d.failures, digest)
	return true
}

func isUnchanged(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
}

func (d *Depot) make(ctx context.Context, digest string, source func(io.Writer) error) error {
	dir, err := workroom(store.DatasetDir(d.cache))
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	copied, err := spool(dir, source)
	if err != nil {
		return err
	}
	if copied.Digest != digest {
		return &Refusal{tenant.Errors{{Message: "the copy of the file in this node's raft/ is damaged"}}}
	}
	target := filepath.Join(dir, digest)
	if _, err := d.compile(ctx, copied.Path, target); err != nil {
		return err
	}
	// The directory may be new, so its own name is made durable too.
	return errors.Join(disk.Install(target, store.DatasetPath(d.cache, digest)), syncDir(d.cache))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Retain removes every file but those that kept names, which it calls while none can appear. It does
// nothing while a file is being compiled, or if kept gives nil.
func (d *Depot) Retain(kept func() map[string]bool) error {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	default:
		return nil
	}
	files, _ := os.ReadDir(store.DatasetDir(d.cache)) // there may be none yet
	d.mu.Lock()
	idle := len(files)+len(d.verified)+len(d.failures) == 0
	d.mu.Unlock()
	if idle {
		return nil
	}
	digests := kept()
	if digests == nil {
		return nil
	}
	d.mu.Lock()
	maps.DeleteFunc(d.verified, func(digest string, _ stamp) bool { return !digests[digest] })
	maps.DeleteFunc(d.failures, func(digest string, _ failure) bool { return !digests[digest] })
	d.mu.Unlock()
	var errs []error
	for _, file := range files {
		if !digests[file.Name()] {
			errs = append(errs, os.RemoveAll(store.DatasetPath(d.cache, file.Name())))
		}
	}
	return errors.Join(errs...)
}

// AddLive adds the files that the datasets' live entries name.
func (d *Depot) AddLive(digests map[string]bool, datasets []string) error {
	cache, err := store.OpenReader(d.cache)
	if err != nil {
		return err
	}
	defer cache.Close()
	for _, name := range datasets {
		live, found := cache.Find(name)
		if !found {
			continue
		}
		entry, err := cache.Open(live.Location)
		if err != nil {
			return err
		}
		if manifest := fb.GetRootAsTenant(entry.Bytes(), 0).Dataset(nil); manifest != nil {
			digests[string(manifest.Digest())] = true
		}
		entry.Release()
	}
	return nil
}
