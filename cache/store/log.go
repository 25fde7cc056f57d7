package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

const (
	// segmentTarget is the size past which a segment takes no more records.
	segmentTarget = 16 << 20
	// maxAppendSize bounds one write, so that it fits in any segment that is still open.
	maxAppendSize = maxSegmentSize/2 - 8
)

// log appends records to the segments.
type log struct {
	dir string
	tuning
	end       Location  // just after the last record
	newest    segmentID // the highest id known to have been used
	file      *os.File  // end's segment; nil if the next append must begin a new one
	allocated int       // of that file; more than end only if it was the reserve
}

// resume goes on in the segment that end is in.
func (l *log) resume() (err error) {
	l.file, err = os.OpenFile(l.end.segment().path(l.dir), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, err := l.file.Seek(0, io.SeekEnd)
	l.allocated = int(size)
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
	if l.file == nil || l.end.offset() >= max(l.segmentSize, l.allocated) {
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
		err = l.sync(l.file)
	}
	if err != nil {
		if failure := l.undo(size); failure != nil {
			l.seal() // the next segment's header disowns what was written
			err = errors.Join(err, failure)
		}
		return 0, err
	}
	l.end = first.plus(size)
	return first, nil
}

// undo takes back a write of size bytes that failed, and keeps the space that the file had.
func (l *log) undo(size int) error {
	end := l.end.offset()
	_, err := l.file.WriteAt(make([]byte, min(size, max(l.allocated-end, 0))), int64(end))
	return errors.Join(err, l.file.Truncate(int64(max(end, l.allocated))))
}

// roll begins a segment.
func (l *log) roll() error {
	l.seal()
	temporary := filepath.Join(l.dir, "segment"+temporarySuffix)
	if err := l.sync.Write(temporary, segmentHeader(l.end)); err != nil {
		return err
	}
	return l.continueIn(temporary)
}

// continueIn makes the file at path, which has its header, the next segment. Ids follow the clock, in
// hundredths of a second, so that they do not come round again even if every file is deleted under a
// worker that still holds the old Locations.
func (l *log) continueIn(path string) error {
	ids, err := listSegments(l.dir)
	if err != nil {
		return err
	}
	for _, id := range ids {
		l.newest = max(l.newest, id)
	}
	l.newest = max(l.newest+1, segmentID(max(time.Now().UnixMilli()/10, 0)))
	if err := l.sync.Install(path, l.newest.path(l.dir)); err != nil {
		return err
	}
	l.end = locate(l.newest, segmentHeaderSize)
	return l.resume()
}
