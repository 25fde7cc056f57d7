package store

import (
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	// segmentTarget is the size past which a segment takes no more records.
	segmentTarget = 64 << 20
	// maxAppendSize bounds one write, so that it fits in any segment that is still open.
	maxAppendSize = maxSegmentSize - segmentTarget - 8
)

// log appends records to the segments.
type log struct {
	dir    string
	target int
	end    Location  // just after the last record
	newest segmentID // the highest id known to have been used
	file   *os.File  // end's segment; nil if the next append must begin a new one
}

// resume goes on in the segment that end is in.
func (l *log) resume() (err error) {
	l.file, err = os.OpenFile(l.end.segment().path(l.dir), os.O_WRONLY, 0)
	return err
}

// seal makes the next append begin a new segment.
func (l *log) seal() {
	if l.file != nil {
		_ = l.file.Close() // all that counts has been synced
		l.file = nil
	}
}

// intact reports whether the last record is still there.
func (l *log) intact() bool {
	if l.end == 0 {
		return true
	}
	info, err := os.Stat(l.end.segment().path(l.dir))
	return err == nil && info.Size() >= int64(l.end.offset())
}

// append durably writes records with one sync, and returns the Location of the first.
func (l *log) append(records []record) (Location, error) {
	size := 0
	for _, r := range records {
		size += r.size()
	}
	if size > maxAppendSize {
		return 0, fmt.Errorf("a write of %d bytes is over the cache's limit of %d", size, maxAppendSize)
	}
	if l.file == nil || l.end.offset() >= l.target {
		if err := l.roll(); err != nil {
			return 0, err
		}
	}
	first := l.end
	data := make([]byte, 0, size)
	for _, r := range records {
		data = r.appendTo(data, first.plus(len(data)))
	}
	_, err := l.file.WriteAt(data, int64(first.offset()))
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil {
		if failure := l.file.Truncate(int64(first.offset())); failure != nil {
			l.seal() // the next segment's header disowns what was written
			err = errors.Join(err, failure)
		}
		return 0, err
	}
	l.end = first.plus(size)
	return first, nil
}

// roll begins a segment. Ids follow the clock, in hundredths of a second, so that they do not come
// round again even if every file is deleted under a worker that still holds the old Locations.
func (l *log) roll() error {
	l.seal()
	ids, err := listSegments(l.dir)
	if err != nil {
		return err
	}
	for _, id := range ids {
		l.newest = max(l.newest, id)
	}
	l.newest = max(l.newest+1, segmentID(max(time.Now().UnixMilli()/10, 0)))
	if err := createSegment(l.dir, l.newest, l.end); err != nil {
		return err
	}
	l.end = locate(l.newest, segmentHeaderSize)
	return l.resume()
}
