package warm

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/store/disk"
)

const (
	format       = 1
	checksumSize = 8
	maxFileSize  = 4 << 20
)

// Snapshot is a List as its file has it, after a checksum. It holds no time, so that a list does not
// cool while its node is down.
type Snapshot struct {
	Format  int
	Tenants []ranked
	Bars    []bar
}

// Snapshot returns what is worth keeping. It shares nothing with the List.
func (l *List) Snapshot(now time.Duration) Snapshot {
	return Snapshot{Format: format, Tenants: l.top(now), Bars: append([]bar(nil), l.bars...)}
}

// Save replaces the file at path. It does not sync, so a power cut may cost the list.
func (s Snapshot) Save(path string) error {
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return disk.Replace(path, append(binary.LittleEndian.AppendUint64(nil, xxhash.Sum64(body)), body...))
}

// Load reads a list whose time starts again at zero. With an error it returns an empty one.
func Load(path string, size int) (*List, error) {
	l := New(size)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	if err != nil {
		return l, err
	}
	var s Snapshot
	if len(data) < checksumSize || binary.LittleEndian.Uint64(data) != xxhash.Sum64(data[checksumSize:]) {
		return l, fmt.Errorf("%s is damaged", path)
	}
	if json.Unmarshal(data[checksumSize:], &s) != nil || s.Format != format {
		return l, fmt.Errorf("%s was written by another build", path)
	}
	for _, r := range s.Tenants[:min(len(s.Tenants), size)] {
		l.tenants[r.Tenant] = sighting{heat: r.Heat}
	}
	l.bars = s.Bars
	return l, nil
}
