package disk

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MapWords maps a table that a node's processes share, for the life of this one, and makes it if
// need be. T must hold nothing but atomic words.
func MapWords[T any](path string) (*T, error) {
	size := int(unsafe.Sizeof(*new(T)))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() < int64(size) {
		_, err = file.WriteAt(make([]byte, size), 0) // real blocks, or a full disk would fault a store
	}
	var data []byte
	if err == nil {
		data, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("map %s: %w", path, err)
	}
	return (*T)(unsafe.Pointer(&data[0])), nil //nolint:gosec // the mapping is page-aligned, and holds only words
}
