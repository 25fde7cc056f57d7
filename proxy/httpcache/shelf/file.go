package shelf

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

// A file is the magic string, a checksum of the key and the record, and the record.
const (
	magic      = "LNTRESP1"
	headerSize = len(magic) + 8
	maxFile    = headerSize + MaxRecord
	keySize    = 8 + len(Key{}.Sum)
	// folderDigits is how much of a file's name is also the name of its folder.
	folderDigits = 2
)

func (k Key) encode() (encoded [keySize]byte) {
	binary.BigEndian.PutUint64(encoded[copy(encoded[:], k.Sum[:]):], k.Tenant)
	return encoded
}

func parseKey(name string) (Key, bool) {
	encoded, err := hex.DecodeString(name)
	if err != nil || len(encoded) != keySize {
		return Key{}, false
	}
	return Key{Sum: [16]byte(encoded), Tenant: binary.BigEndian.Uint64(encoded[len(Key{}.Sum):])}, true
}

func (s *Shelf) path(k Key) string {
	encoded := k.encode()
	name := hex.EncodeToString(encoded[:])
	return s.config.Dir + "/" + name[:folderDigits] + "/" + name
}

// aside is where a slot's file is until it is whole.
func (s *Shelf) aside(k Key, at slot) string {
	return s.path(k) + "." + strconv.FormatInt(at.state.born(), 16)
}

func (s *Shelf) onDisk(k Key) bool { return exists(s.path(k)) }

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// folders lists those that may hold records.
func (s *Shelf) folders() (paths []string) {
	entries, _ := os.ReadDir(s.config.Dir) // what cannot be listed holds nothing
	for _, entry := range entries {
		if entry.IsDir() && len(entry.Name()) == folderDigits {
			paths = append(paths, filepath.Join(s.config.Dir, entry.Name()))
		}
	}
	return paths
}

func checksum(k Key, pieces ...[]byte) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	encoded := k.encode()
	_, _ = digest.Write(encoded[:]) // it cannot fail
	for _, piece := range pieces {
		_, _ = digest.Write(piece)
	}
	return digest.Sum64()
}

func writeFile(path string, k Key, pieces [][]byte) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.Mkdir(filepath.Dir(path), 0o700) // the second try reports what matters
		file, err = os.OpenFile(path, flags, 0o600)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(binary.LittleEndian.AppendUint64([]byte(magic), checksum(k, pieces...)))
	for _, piece := range pieces {
		if err == nil {
			_, err = file.Write(piece)
		}
	}
	return errors.Join(err, file.Close())
}

// readFile does without package os, which would double the system calls.
func (s *Shelf) readFile(k Key) (Record, error) {
	fd, err := unix.Open(s.path(k), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Record{}, err
	}
	defer func() { _ = unix.Close(fd) }() // nothing was written
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return Record{}, err
	}
	if info.Size < int64(headerSize) || info.Size > int64(maxFile) {
		return Record{}, disk.ErrDamaged
	}
	buffer := s.buffers.get(int(info.Size))
	data := buffer.bytes[:info.Size:info.Size]
	record := Record{data: data[headerSize:], buffer: buffer}
	n, err := unix.Read(fd, data)
	if err == nil && (n != len(data) || string(data[:len(magic)]) != magic || binary.LittleEndian.Uint64(data[len(magic):]) != checksum(k, record.data)) {
		err = disk.ErrDamaged
	}
	if err != nil {
		record.Release()
		return Record{}, err
	}
	return record, nil
}

func spaceOf(dir string) (free, size int64, err error) {
	var info unix.Statfs_t
	if err := unix.Statfs(dir, &info); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(info.Bavail * uint64(info.Bsize)), int64(info.Blocks * uint64(info.Bsize)), nil
}
