package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lintel/cache/store/disk"
)

// A segment is a header and records. The header gives the Location at which the log ended when the
// segment began. That chain shows a missing or shortened file, and cuts off a torn tail without
// truncating a file that readers have mapped.
var segmentFormat = disk.Format{Magic: "LINTELSG", Version: 1}

const (
	segmentHeaderSize = disk.FrameOverhead + 8
	segmentSuffix     = ".seg"
)

type segmentID uint64

func (id segmentID) path(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%010x%s", uint64(id), segmentSuffix))
}

// listSegments returns the ids in dir, in rising order.
func listSegments(dir string) ([]segmentID, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var ids []segmentID
	for _, file := range files {
		id, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), segmentSuffix), 16, 64-offsetBits)
		if err == nil && segmentID(id).path("") == file.Name() {
			ids = append(ids, segmentID(id))
		}
	}
	return ids, nil
}

func createSegment(dir string, id segmentID, previousEnd Location) error {
	temporary := filepath.Join(dir, "segment.tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(segmentFormat.Seal(binary.LittleEndian.AppendUint64(nil, uint64(previousEnd))))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return disk.Install(temporary, id.path(dir))
}

// extent is the part of a segment that belongs to the log.
type extent struct {
	id       segmentID
	from, to int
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
		size, previousEnd, err := inspectSegment(dir, id)
		if err != nil && !errors.Is(err, ErrDamaged) {
			return stretch{}, err
		}
		e := extent{id: id, from: segmentHeaderSize, to: size}
		if linked && id == end.segment() && size >= end.offset() {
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
		end, linked = previousEnd, err == nil
		s.broken = s.broken || !linked
	}
	s.broken = s.broken || from != 0 || end != 0
	slices.Reverse(s.extents)
	return s, nil
}

// inspectSegment returns the size even with ErrDamaged: records do not need the header.
func inspectSegment(dir string, id segmentID) (size int, previousEnd Location, err error) {
	file, err := os.Open(id.path(dir))
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	size = int(min(info.Size(), maxSegmentSize))
	header, err := segmentFormat.Read(file, 0, 8)
	if err != nil {
		return size, 0, err
	}
	return size, Location(binary.LittleEndian.Uint64(header)), nil
}

// walk visits every sound record in order, and tells whether anything before it was skipped.
// It reports the same for the stretch as a whole.
func (s stretch) walk(visit func(r record, at Location, afterGap bool) error) (gap bool, err error) {
	for _, e := range s.extents {
		data, err := e.read(s.dir)
		if err != nil {
			return gap, err
		}
		for offset := 0; offset < len(data); {
			at := locate(e.id, e.from+offset)
			r, ok := parseRecord(data[offset:], at)
			if !ok {
				gap = true
				offset += 8
				continue
			}
			if err := visit(r, at, gap); err != nil {
				return gap, err
			}
			offset += r.size()
		}
	}
	return gap, nil
}

func (e extent) read(dir string) ([]byte, error) {
	file, err := os.Open(e.id.path(dir))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, max(e.to-e.from, 0))
	_, err = file.ReadAt(data, int64(e.from))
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
func (s stretch) sync() error {
	if s.last() == 0 {
		return nil
	}
	file, err := os.OpenFile(s.last().path(s.dir), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
