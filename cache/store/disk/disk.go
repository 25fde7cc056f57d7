// Package disk holds what the cache's files have in common: versioned, checksummed frames, atomic
// installation, shared tables, and surviving a fault on a mapping. It keeps no state. Bytes that cannot be trusted
// give ErrDamaged, and sound ones from a later format give ErrNewerFormat.
package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"
)

var (
	// ErrDamaged means that bytes are missing, or are not those that were written.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat means that a file is sound, but this build cannot read it.
	ErrNewerFormat = errors.New("written by a newer build of Lintel")
)

// A frame is a magic string (8 bytes), a version (4), the body's length (4), the body and a checksum
// (8). That layout is the same in every version, so a flipped bit is never taken for a newer build.
const (
	framePrefix = 16
	// FrameOverhead is what a frame adds to its body.
	FrameOverhead = framePrefix + 8
)

// Format names one kind of frame, and the version that this build writes.
type Format struct {
	Magic   string // eight bytes
	Version uint32
}

// Seal returns body in a frame.
func (f Format) Seal(body []byte) []byte {
	frame := binary.LittleEndian.AppendUint32([]byte(f.Magic), f.Version)
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(body)))
	frame = append(frame, body...)
	return binary.LittleEndian.AppendUint64(frame, xxhash.Sum64(frame))
}

// MaxFrameSize bounds a frame of any version. It is a disk sector.
const MaxFrameSize = 512

// Read returns the body, of at least minSize bytes, of the frame at offset.
func (f Format) Read(file *os.File, offset int64, minSize int) ([]byte, error) {
	data := make([]byte, MaxFrameSize)
	n, _ := file.ReadAt(data, offset) // whatever cut the read short, the checksum decides
	end := framePrefix + int(binary.LittleEndian.Uint32(data[12:]))
	if end+8 > n || string(data[:8]) != f.Magic || binary.LittleEndian.Uint64(data[end:]) != xxhash.Sum64(data[:end]) {
		return nil, fmt.Errorf("%s: header is %w", file.Name(), ErrDamaged)
	}
	if version := binary.LittleEndian.Uint32(data[8:]); version > f.Version {
		return nil, fmt.Errorf("%s has format %d, not %d: %w", file.Name(), version, f.Version, ErrNewerFormat)
	}
	if end-framePrefix < minSize {
		return nil, fmt.Errorf("%s: header is %w", file.Name(), ErrDamaged)
	}
	return data[framePrefix:end], nil
}

// Replace gives path a new content, of which readers see all or nothing. It has one writer, and need not outlive a power cut.
func Replace(path string, data []byte) error {
	aside := path + ".new"
	if err := os.WriteFile(aside, data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(aside))
	}
	return os.Rename(aside, path)
}

// Install durably renames a file that has been synced.
func Install(temporary, path string) error { return Sync((*os.File).Sync).Install(temporary, path) }

// Sync makes a file or a directory durable. All that the cache trusts to outlive a power cut has
// passed through one, so a test that stands here knows what may be lost.
type Sync func(*os.File) error

// Write durably makes a file of data. If it cannot, it leaves none.
func (sync Sync) Write(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = sync(file)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Install durably renames a file that has been synced.
func (sync Sync) Install(temporary, path string) error {
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(sync(dir), dir.Close())
}

// CatchFault turns a fault on a mapping, as from a truncated file, into ErrDamaged. Use it as
//
//	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
func CatchFault(restore bool, err *error) {
	debug.SetPanicOnFault(restore)
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = ErrDamaged
	default:
		panic(cause)
	}
}
