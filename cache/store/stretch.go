package store

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"slices"

	"lintel/cache/store/disk"
)

// extent is the part of a segment that belongs to the log.
type extent struct {
	id       segmentID
	from, to int // offsets, as Locations have them

	size        int // of the file
	previousEnd Location
	headless    bool
	packing     packing
	last        bool // no later segment says where this one ends
}

// stretch is the log from some Location to its end.
type stretch struct {
	dir     string
	extents []extent
	broken  bool // a file is missing or short, or has lost its header
}

// findStretch follows the chain back from the last segment to from, or with 0 to the beginning.
func findStretch(dir string, from Location) (stretch, error) {
	ids, err := listSegments(dir)
	if err != nil {
		return stretch{}, err
	}
	s := stretch{dir: dir}
	var end Location // of the segment before, when linked
	linked := false
	for _, id := range slices.Backward(ids) {
		if id < from.segment() || linked && id > end.segment() {
			continue
		}
		e, err := inspectSegment(dir, id)
		if err != nil {
			return stretch{}, err
		}
		e.last = len(s.extents) == 0
		s.broken = s.broken || e.packing.lossy || e.packing.packed() && (e.last || id == from.segment())
		if linked && id == end.segment() && e.to >= end.offset() {
			e.to = end.offset()
		} else if linked {
			s.broken = true
		}
		if id == from.segment() {
			e.from = from.offset()
			s.extents = append(s.extents, e)
			s.broken = s.broken || e.to < e.from
			slices.Reverse(s.extents)
			return s, nil
		}
		s.extents = append(s.extents, e)
		end, linked = e.previousEnd, !e.headless
		s.broken = s.broken || !linked
	}
	s.broken = s.broken || from != 0 || end != 0
	slices.Reverse(s.extents)
	return s, nil
}

func inspectSegment(dir string, id segmentID) (extent, error) {
	file, err := openSegment(dir, id)
	if err != nil {
		return extent{}, err
	}
	defer file.close()
	info, err := file.Stat()
	if err != nil {
		return extent{}, err
	}
	e := extent{id: id, from: segmentHeaderSize, previousEnd: file.previousEnd, headless: file.headless, packing: file.packing}
	e.size = int(min(info.Size(), maxSegmentSize))
	if e.to = e.size; e.packing.packed() {
		e.to = e.packing.end
	}
	return e, nil
}

// walk visits every sound record in order, and tells whether anything before it was skipped.
// It reports the same for the stretch as a whole.
func (s stretch) walk(visit func(r record, at Location, afterGap bool) error) (gap bool, err error) {
	for _, e := range s.extents {
		records, err := e.records(s.dir)
		if err != nil {
			return gap, err
		}
		for at, r := range records {
			if at == 0 {
				gap = true
			} else if err := visit(r, at, gap); err != nil {
				return gap, err
			}
		}
	}
	return gap, nil
}

// records reads the extent. Location 0 stands for bytes that are no sound record.
func (e extent) records(dir string) (iter.Seq2[Location, record], error) {
	if e.packing.packed() {
		data, err := e.read(dir, 0, e.size)
		return e.packing.records(e.id, data), err
	}
	data, err := e.read(dir, e.from, e.to)
	written := len(data)
	if e.last { // it may have been the reserve, whose unused part is zeros
		written = len(bytes.TrimRight(data, "\x00"))
	}
	return func(yield func(Location, record) bool) {
		for offset := 0; offset < written; {
			at := locate(e.id, e.from+offset)
			r, ok := parseRecord(data[offset:], at)
			if ok {
				offset += r.size()
			} else {
				at, offset = 0, offset+8
			}
			if !yield(at, r) {
				return
			}
		}
	}, err
}

func (e extent) read(dir string, from, to int) ([]byte, error) {
	file, err := os.Open(e.id.path(dir))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, max(to-from, 0))
	_, err = file.ReadAt(data, int64(from))
	return data, err
}

// last is the newest segment, or 0 if there is none.
func (s stretch) last() segmentID {
	if len(s.extents) == 0 {
		return 0
	}
	return s.extents[len(s.extents)-1].id
}

// sync makes the stretch durable: its writer may have died between a write and its sync.
func (s stretch) sync(sync disk.Sync) error {
	if s.last() == 0 {
		return nil
	}
	file, err := os.OpenFile(s.last().path(s.dir), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(sync(file), file.Close())
}
