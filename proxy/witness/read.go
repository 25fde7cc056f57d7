package witness

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lintel/cache/store"
)

var errFormat = errors.New("it is not in this version's format")

// Testimony is what a process was doing.
type Testimony struct {
	// Running is the revisions that it was running code for: sorted, and each once.
	Running []store.Location
	// Requests is those stretches of Running that serve a request.
	Requests []Request
	// Profiles has, for those of Running that were linked with a profile, its revision.
	Profiles map[store.Location]store.Location
	// Held is the revisions that it had loaded, and how long before the reading it loaded each.
	Held map[store.Location]time.Duration
}

// Read takes the testimony of a process, dead or alive. That of a running one is not of a single instant.
func Read(path string) (Testimony, error) {
	data, err := mapForReading(path)
	if err != nil {
		return Testimony{}, fmt.Errorf("read the witness file %s: %w", path, err)
	}
	defer func() { _ = unix.Munmap(data) }() // fails only on bad arguments
	file := view(data)
	if file.format.Load() != format {
		return Testimony{}, fmt.Errorf("read the witness file %s: %w", path, errFormat)
	}
	return file.testify(), nil
}

func mapForReading(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != int64(fileSize) {
		return nil, errFormat
	}
	return unix.Mmap(int(f.Fd()), 0, fileSize, unix.PROT_READ, unix.MAP_SHARED)
}

func (file *layout) testify() Testimony {
	t := Testimony{Profiles: map[store.Location]store.Location{}, Held: map[store.Location]time.Duration{}}
	for i := range file.running {
		if l := store.Location(file.running[i].location.Load()); l != 0 {
			t.Running = append(t.Running, l)
			if request, ok := file.running[i].testify(); ok && request.Location == l {
				t.Requests = append(t.Requests, request)
			}
			if profile := file.running[i].profile.Load(); profile != 0 {
				t.Profiles[l] = store.Location(profile)
			}
		}
	}
	slices.Sort(t.Running)
	t.Running = slices.Compact(t.Running)

	now := uptime()
	for i := range file.held {
		h := &file.held[i]
		if l, since := h.location.Load(), h.since.Load(); l != 0 && since != 0 && h.location.Load() == l {
			t.Held[store.Location(l)] = max(0, now-time.Duration(since))
		}
	}
	return t
}
