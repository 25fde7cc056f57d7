package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

// A segment is a header and records. The header gives the Location at which the log ended when the
// segment began. That chain shows a missing or shortened file, and cuts off a torn tail without
// truncating a file that readers have mapped. Once compacted, a segment has a packing too.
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

func segmentHeader(previousEnd Location) []byte {
	return segmentFormat.Seal(binary.LittleEndian.AppendUint64(nil, uint64(previousEnd)))
}

// writeHeader durably changes a file's header in place. It lies within one sector.
func writeHeader(path string, previousEnd Location, sync disk.Sync) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(segmentHeader(previousEnd), 0)
	return errors.Join(err, sync(file), file.Close())
}

// segment is a segment's file, open for reading.
type segment struct {
	*os.File
	previousEnd Location
	headless    bool // the header is damaged; the records do not need it
	packing     packing
}

func openSegment(dir string, id segmentID) (segment, error) {
	file, err := os.Open(id.path(dir))
	if err != nil {
		return segment{}, err
	}
	header, err := segmentFormat.Read(file, 0, 8)
	if errors.Is(err, ErrNewerFormat) {
		return segment{}, errors.Join(err, file.Close())
	}
	s := segment{File: file, headless: err != nil, packing: readPacking(file)}
	if !s.headless {
		s.previousEnd = Location(binary.LittleEndian.Uint64(header))
	}
	return s, nil
}

func (s segment) close() { _ = s.Close() } // only read

// named reports whether the file has been neither deleted nor replaced.
func (s segment) named() bool {
	var info unix.Stat_t
	return unix.Fstat(int(s.Fd()), &info) == nil && info.Nlink > 0
}

// firstRead is enough for most entries to take one system call.
const firstRead = 1024

// find gives a record's place in the file, and up to size bytes from there.
func (s segment) find(at Location, size int) (place int, head []byte, err error) {
	place = at.offset()
	if s.packing.packed() {
		if place, err = s.packing.place(s.File, at); err != nil {
			return 0, nil, err
		}
	}
	head = make([]byte, size)
	n, err := s.ReadAt(head, int64(place))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return place, head[:n], err
}

// finish reads the rest of the entry that find began, and checks it.
func (s segment) finish(at Location, place int, data []byte) ([]byte, error) {
	if size := claimedSize(data); size > len(data) {
		data = make([]byte, size)
		if _, err := s.ReadAt(data, int64(place)); err != nil {
			return nil, err
		}
	}
	return parseEntry(data, at)
}
