package disk

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const growthStep = 256 << 10

// MapWords maps a table that a node's processes share, for the life of this one, and makes it if
// need be. T must hold nothing but atomic words.
func MapWords[T any](path string) (*T, error) {
	table, file, err := OpenWords[T](path)
	if err != nil {
		return nil, err
	}
	return table, file.Close()
}

// OpenWords is MapWords for a caller that needs the file too, and will close it.
func OpenWords[T any](path string) (*T, *os.File, error) {
	size := int(unsafe.Sizeof(*new(T)))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	var data []byte
	if err = grow(file, int64(size)); err == nil {
		data, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("map %s: %w", path, errors.Join(err, file.Close()))
	}
	return (*T)(unsafe.Pointer(&data[0])), file, nil
}

// UnmapWords gives up a table that nobody will touch again.
func UnmapWords[T any](table *T) error {
	return unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(table)), unsafe.Sizeof(*table)))
}

// grow writes real zeros, since a store into a hole faults once the disk is full. It only appends, so
// processes that start together overwrite nothing.
func grow(file *os.File, size int64) error {
	for {
		info, err := file.Stat()
		if err != nil || info.Size() >= size {
			return err
		}
		if _, err := file.Write(make([]byte, min(size-info.Size(), growthStep))); err != nil {
			return err
		}
	}
}
