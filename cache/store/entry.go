package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/fb"
	"lintel/cache/hostmap"
)

// maxNameSize bounds a tenant's name and each of its hosts.
const maxNameSize = 255

// summary is what the store needs to know of a tenant's FlatBuffer.
type summary struct {
	name, digest string
	revision     uint64
	size         int // of the FlatBuffer
	hosts        [][]byte
	sizing       sizing
}

func summarize(flat []byte) (s summary, err error) {
	defer func() {
		if recover() != nil { // FlatBuffers has no other way to report a bad offset
			err = errors.New("not a tenant's FlatBuffer")
		}
	}()
	tenant := fb.GetRootAsTenant(slices.Clip(flat), 0)
	s = summary{name: string(tenant.Name()), digest: string(tenant.Digest()), revision: tenant.Revision(), size: len(flat)}
	if s.name == "" || len(s.name) > maxNameSize {
		return summary{}, fmt.Errorf("a tenant's name must have 1 to %d bytes, not %d", maxNameSize, len(s.name))
	}
	if s.sizing.size = tenant.ShardSize(); s.sizing.size == 0 && len(tenant.Profile()) > 0 {
		s.sizing.profile = KeyOf(string(tenant.Profile()))
	}
	s.sizing.placed, s.sizing.elsewhere = tenant.PlacementLength() > 0, tenant.Signpost(nil) != nil
	for i := range tenant.HostsLength() {
		host := tenant.Hosts(i)
		if len(host) == 0 || len(host) > maxNameSize {
			return summary{}, fmt.Errorf("a host of tenant %q must have 1 to %d bytes, not %d", s.name, maxNameSize, len(host))
		}
		s.hosts = append(s.hosts, host)
	}
	return s, nil
}

// revisionKey abbreviates the digest, so a hit is confirmed against the entry.
func revisionKey(name string, revision uint64, digest string) []byte {
	key := binary.LittleEndian.AppendUint64(make([]byte, 0, nameInRevisionKey+len(name)), revision)
	key = binary.LittleEndian.AppendUint64(key, xxhash.Sum64String(digest))
	return append(key, name...)
}

// nameInRevisionKey is where the tenant's name begins.
const nameInRevisionKey = 16

// binding is how the index finds this entry for Cached.
func (s summary) binding(at Location) hostmap.Binding {
	return hostmap.Binding{Kind: hostmap.Revision, Key: revisionKey(s.name, s.revision, s.digest), Value: valueOf(s.name, at)}
}

func valueOf(name string, at Location) hostmap.Value {
	return hostmap.Value{Tenant: KeyOf(name), Location: uint64(at)}
}

// maxOpenSegments bounds the descriptors that the writer keeps for reading.
const maxOpenSegments = 64

// entryFiles reads entries for the writer. It maps nothing, and each operation makes sure that a
// file it uses is still there, so it sees the files as a newly started worker would.
type entryFiles struct {
	dir       string
	open      map[segmentID]*openFile
	operation uint64

	// A batch's entries mostly lie side by side, so what was read past one is tried for the next.
	ahead   []byte
	aheadAt Location // where that would be, had the segment not been compacted
}

// readAhead is how much is read at a time once an operation is seen to read in order.
const readAhead = 32 << 10

// begin starts an operation.
func (f *entryFiles) begin() {
	f.operation++
	f.ahead, f.aheadAt = nil, 0
}

type openFile struct {
	segment
	checked uint64 // the last operation in which it had a name
}

func (f *entryFiles) close() {
	for id := range f.open {
		f.forget(id)
	}
}

func (f *entryFiles) forget(id segmentID) {
	if file := f.open[id]; file != nil {
		file.close()
		delete(f.open, id)
	}
}

func (f *entryFiles) segment(id segmentID) (segment, error) {
	if file := f.open[id]; file != nil && (file.checked == f.operation || file.named()) {
		file.checked = f.operation
		return file.segment, nil
	}
	f.forget(id)
	if len(f.open) == maxOpenSegments {
		f.close()
	}
	opened, err := openSegment(f.dir, id)
	if err == nil {
		f.open[id] = &openFile{segment: opened, checked: f.operation}
	}
	return opened, err
}

// read reports an entry that is damaged or gone as not sound. An error is the node's own trouble,
// such as having no descriptor left.
func (f *entryFiles) read(at Location) (s summary, sound bool, err error) {
	flat, err := f.flat(at)
	if isLoss(err) {
		return summary{}, false, nil
	}
	if err != nil {
		return summary{}, false, err
	}
	s, err = summarize(flat)
	return s, err == nil, err
}

func (f *entryFiles) flat(at Location) ([]byte, error) {
	data := f.ahead
	flat, err := parseEntry(data, at)
	if err != nil {
		file, err := f.segment(at.segment())
		if err != nil {
			return nil, err
		}
		size := firstRead
		if at == f.aheadAt {
			size = readAhead
		}
		var place int
		if place, data, err = file.find(at, size); err != nil {
			return nil, err
		}
		if flat, err = file.finish(at, place, data); err != nil {
			return nil, err
		}
	}
	size := claimedSize(data)
	f.ahead, f.aheadAt = data[min(size, len(data)):], at.plus(size)
	return flat, nil
}

// isLoss tells bytes that are gone from bytes that cannot be read just now.
func isLoss(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, syscall.EIO)
}
