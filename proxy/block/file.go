package block

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/store/disk"
)

// A file is a checksum of the rest, the format, and a gob.
const (
	format  = 1
	sumSize = 8
)

// merged is what the table's file says of one tenant, or of everyone.
type merged struct {
	Tenant   string
	Networks []byte   // a cidrset
	Lists    []string // the datasets' digests
}

func writeFile[T any](path string, items []T) error {
	var body bytes.Buffer
	body.WriteByte(format)
	if err := gob.NewEncoder(&body).Encode(items); err != nil {
		return err
	}
	if err := disk.MakeDirs(filepath.Dir(path)); err != nil {
		return err
	}
	return disk.Replace(path, append(binary.LittleEndian.AppendUint64(nil, xxhash.Sum64(body.Bytes())), body.Bytes()...))
}

// writeDurably is writeFile for what must outlast a loss of power. One that is torn fails its checksum.
func writeDurably[T any](path string, items []T) error {
	if err := writeFile(path, items); err != nil {
		return err
	}
	for _, name := range []string{path, filepath.Dir(path)} {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func readFile[T any](path string) (items []T, err error) {
	data, err := os.ReadFile(path)
	switch {
	case err != nil:
		return nil, err
	case len(data) <= sumSize || binary.LittleEndian.Uint64(data) != xxhash.Sum64(data[sumSize:]):
		return nil, fmt.Errorf("%s is %w", path, disk.ErrDamaged)
	case data[sumSize] != format:
		return nil, fmt.Errorf("%s: %w", path, disk.ErrNewerFormat)
	}
	err = gob.NewDecoder(bytes.NewReader(data[sumSize+1:])).Decode(&items)
	return items, err
}
