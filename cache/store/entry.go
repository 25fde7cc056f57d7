package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	hosts        [][]byte
}

func summarize(flat []byte) (s summary, err error) {
	defer func() {
		if recover() != nil { // FlatBuffers has no other way to report a bad offset
			err = errors.New("not a tenant's FlatBuffer")
		}
	}()
	tenant := fb.GetRootAsTenant(slices.Clip(flat), 0)
	s = summary{name: string(tenant.Name()), digest: string(tenant.Digest()), revision: tenant.Revision()}
	if s.name == "" || len(s.name) > maxNameSize {
		return summary{}, fmt.Errorf("a tenant's name must have 1 to %d bytes, not %d", maxNameSize, len(s.name))
	}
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
	key := binary.LittleEndian.AppendUint64(make([]byte, 0, 16+len(name)), revision)
	key = binary.LittleEndian.AppendUint64(key, xxhash.Sum64String(digest))
	return append(key, name...)
}

// binding is how the index finds this entry for Cached.
func (s summary) binding(at Location) hostmap.Binding {
	return hostmap.Binding{Kind: hostmap.Revision, Key: revisionKey(s.name, s.revision, s.digest), Value: valueOf(s.name, at)}
}

func valueOf(name string, at Location) hostmap.Value {
	return hostmap.Value{Tenant: KeyOf(name), Location: uint64(at)}
}

// entryFiles reads entries for the writer. It maps nothing and lasts for one operation, so it
// sees the files as a newly started worker would.
type entryFiles struct {
	dir  string
	open map[segmentID]*os.File
}

func newEntryFiles(dir string) entryFiles {
	return entryFiles{dir: dir, open: map[segmentID]*os.File{}}
}

func (f entryFiles) close() {
	for _, file := range f.open {
		_ = file.Close() // only read
	}
}

// read reports an entry that is damaged or gone as not sound. An error is the node's own trouble,
// such as having no descriptor left.
func (f entryFiles) read(at Location) (s summary, sound bool, err error) {
	data, err := f.readRecord(at)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, syscall.EIO) {
		return summary{}, false, nil
	}
	if err != nil {
		return summary{}, false, err
	}
	r, ok := parseRecord(data, at)
	if !ok || r.kind != entryRecord {
		return summary{}, false, nil
	}
	s, err = summarize(r.payload)
	return s, err == nil, err
}

func (f entryFiles) readRecord(at Location) (data []byte, err error) {
	file := f.open[at.segment()]
	if file == nil {
		if file, err = os.Open(at.segment().path(f.dir)); err != nil {
			return nil, err
		}
		f.open[at.segment()] = file
	}
	var header [recordHeaderSize]byte
	if _, err := file.ReadAt(header[:], int64(at.offset())); err != nil {
		return nil, err
	}
	data = make([]byte, claimedSize(header[:]))
	_, err = file.ReadAt(data, int64(at.offset()))
	return data, err
}
