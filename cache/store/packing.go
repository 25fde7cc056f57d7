package store

import (
	"encoding/binary"
	"io"
	"iter"
	"os"
	"slices"

	"lintel/cache/store/disk"
)

// A compacted segment is its header, its packing twice over, a table, and the records that were kept.
// Each row of the table leads from the offset in a record's Location to its place in the file, both in
// words. The table needs no checksum, as a record is sound only under its own Location.
var packingFormat = disk.Format{Magic: "LINTELPK", Version: 1}

const (
	packingBodySize = 16
	packingSize     = disk.FrameOverhead + packingBodySize
	tableAt         = segmentHeaderSize + 2*packingSize
	rowSize         = 8
	rowsPerRead     = 512
)

// packing describes a compacted segment. Any other has the zero packing.
type packing struct {
	rows  int
	end   int  // the offset at which the segment ended before it was compacted
	lossy bool // damaged records were left out, so the log is not whole
}

func (p packing) packed() bool { return p.end != 0 }

func (p packing) frame() []byte {
	body := binary.LittleEndian.AppendUint32(nil, uint32(p.rows))
	body = binary.LittleEndian.AppendUint32(body, uint32(p.end))
	var lossy uint64
	if p.lossy {
		lossy = 1
	}
	return packingFormat.Seal(binary.LittleEndian.AppendUint64(body, lossy))
}

func readPacking(file *os.File) packing {
	for _, at := range [...]int64{segmentHeaderSize, segmentHeaderSize + packingSize} {
		if body, err := packingFormat.Read(file, at, packingBodySize); err == nil {
			return packing{rows: int(binary.LittleEndian.Uint32(body)), end: int(binary.LittleEndian.Uint32(body[4:])), lossy: body[8] != 0}
		}
	}
	return packing{}
}

func decodeRow(row []byte) (offset, place int) {
	return 8 * int(binary.LittleEndian.Uint32(row)), 8 * int(binary.LittleEndian.Uint32(row[4:]))
}

// place finds a record in the file.
func (p packing) place(file io.ReaderAt, at Location) (int, error) {
	from, to := 0, p.rows
	for row := make([]byte, rowSize); to-from > rowsPerRead; {
		middle := (from + to) / 2
		if _, err := file.ReadAt(row, int64(tableAt+middle*rowSize)); err != nil {
			return 0, err
		}
		if offset, _ := decodeRow(row); offset <= at.offset() {
			from = middle
		} else {
			to = middle
		}
	}
	place, err := searchRows(file, from, to, at)
	if err != nil && to-from < p.rows { // one damaged row must not hide the others
		return searchRows(file, 0, p.rows, at)
	}
	return place, err
}

func searchRows(file io.ReaderAt, from, to int, at Location) (int, error) {
	rows := make([]byte, (to-from)*rowSize)
	if _, err := file.ReadAt(rows, int64(tableAt+from*rowSize)); err != nil {
		return 0, err
	}
	for ; len(rows) > 0; rows = rows[rowSize:] {
		// A row that was damaged into its neighbour's offset costs them both, and no more.
		if offset, place := decodeRow(rows); offset == at.offset() {
			return place, nil
		}
	}
	return 0, ErrDamaged
}

// records goes through the whole file in data, as extent.records does.
func (p packing) records(id segmentID, data []byte) iter.Seq2[Location, record] {
	return func(yield func(Location, record) bool) {
		if len(data) < tableAt+p.rows*rowSize {
			yield(0, record{})
			return
		}
		for row := range slices.Chunk(data[tableAt:][:p.rows*rowSize], rowSize) {
			offset, place := decodeRow(row)
			at := locate(id, offset)
			r, ok := parseRecord(data[min(place, len(data)):], at)
			if !ok {
				at = 0
			}
			if !yield(at, r) {
				return
			}
		}
	}
}

// placed is a record with its Location.
type placed struct {
	record
	at Location
}

func packedSize(records []placed) int {
	size := tableAt
	for _, r := range records {
		size += rowSize + r.size()
	}
	return size
}

// pack makes the file that takes the place of e. A header that was damaged stays so.
func pack(e extent, records []placed, lossy bool) []byte {
	data := make([]byte, segmentHeaderSize, packedSize(records))
	if !e.headless {
		copy(data, segmentHeader(e.previousEnd))
	}
	frame := packing{rows: len(records), end: max(e.to, segmentHeaderSize), lossy: lossy}.frame()
	data = append(append(data, frame...), frame...)
	place := tableAt + len(records)*rowSize
	for _, r := range records {
		data = binary.LittleEndian.AppendUint32(data, uint32(r.at.offset()/8))
		data = binary.LittleEndian.AppendUint32(data, uint32(place/8))
		place += r.size()
	}
	for _, r := range records {
		data = r.appendTo(data, r.at)
	}
	return data
}
