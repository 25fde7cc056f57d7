package witness

import (
	"fmt"

	"golang.org/x/sys/unix"

	"lintel/cache/store"
)

// Stretch is one run of code for a revision. Two looks that find the same one have very likely not seen it end.
type Stretch struct {
	Location store.Location
	slot     int
	seal     uint64
}

// IsRequest tells a request from a load or a release.
func (s Stretch) IsRequest() bool { return s.seal != 0 }

// Lookout keeps a living process's file mapped, so that it can be looked at often. It is for one
// goroutine. A nil Lookout sees nothing.
type Lookout struct{ data []byte }

// Watch returns a Lookout, which must be closed.
func Watch(path string) (*Lookout, error) {
	data, err := mapForReading(path)
	if err != nil {
		return nil, fmt.Errorf("watch the witness file %s: %w", path, err)
	}
	return &Lookout{data}, nil
}

// Stretches returns those that are running.
func (o *Lookout) Stretches() (stretches []Stretch) {
	if o == nil {
		return nil
	}
	file := view(o.data)
	for i := range file.running {
		if l := file.running[i].location.Load(); l != 0 {
			stretches = append(stretches, Stretch{store.Location(l), i, file.running[i].request.seal.Load()})
		}
	}
	return stretches
}

// Close unmaps the file.
func (o *Lookout) Close() {
	if o != nil {
		_ = unix.Munmap(o.data) // fails only on bad arguments
	}
}
