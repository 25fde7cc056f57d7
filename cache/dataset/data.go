package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lintel/cache/cidrset"
)

// ErrDamaged says that a compiled file is gone, or is not as it was written.
var ErrDamaged = errors.New("the dataset's file is missing or damaged")

// Data is a compiled dataset. It is mapped, so the processes of a node share one copy.
type Data struct {
	path      string
	info      fs.FileInfo
	lookedAt  atomic.Int64 // the second in which Changed last looked
	mapping   []byte
	kind      string
	set       cidrset.Set
	countries cidrset.Map
	faulted   atomic.Bool
}

// Map checks all of a file that Compile wrote.
func Map(path string) (*Data, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, fmt.Errorf("%w: %s is empty", ErrDamaged, path)
	}
	d := &Data{path: path, info: info}
	if d.mapping, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	if err := d.open(); err != nil || d.faulted.Load() {
		d.Close()
		return nil, errors.Join(fmt.Errorf("%w: %s", ErrDamaged, path), err)
	}
	return d, nil
}

func (d *Data) open() (err error) {
	defer d.catchFault(debug.SetPanicOnFault(true))
	if cidrset.IsMap(d.mapping) {
		d.kind = GeoIP
		d.countries, err = cidrset.OpenMap(d.mapping)
	} else {
		d.kind = List
		d.set, err = cidrset.Open(d.mapping)
	}
	return err
}

// catchFault is deferred, because a mapping faults if its file has been cut short, or the disk fails.
func (d *Data) catchFault(panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if recover() != nil {
		d.faulted.Store(true)
	}
}

// Kind is GeoIP or List.
func (d *Data) Kind() string { return d.kind }

// Contains reports whether a list has the address.
func (d *Data) Contains(a netip.Addr) bool {
	defer d.catchFault(debug.SetPanicOnFault(true))
	return d.set.Contains(a)
}

// Country returns the ISO 3166 code, in capitals, that a GeoIP database has for the address.
func (d *Data) Country(a netip.Addr) (code [2]byte, ok bool) {
	defer d.catchFault(debug.SetPanicOnFault(true))
	code = d.countries.Lookup(a)
	return code, code != [2]byte{}
}

// Err is ErrDamaged once a lookup has faulted. Whoever must not take that for "not found" asks after each.
func (d *Data) Err() error {
	if d.faulted.Load() {
		return ErrDamaged
	}
	return nil
}

// Changed reports whether the file has been written to or replaced, and so must be mapped and checked anew.
// It looks only once in each second. A file that is merely gone has not changed: its mapping is as good as it was.
func (d *Data) Changed(now time.Time) bool {
	if last := d.lookedAt.Load(); now.Unix() == last || !d.lookedAt.CompareAndSwap(last, now.Unix()) {
		return false
	}
	info, err := os.Stat(d.path)
	return err == nil && (!os.SameFile(info, d.info) || !info.ModTime().Equal(d.info.ModTime()))
}

// Close follows the last lookup.
func (d *Data) Close() {
	_ = unix.Munmap(d.mapping) // it fails only for what is not mapped
}
