package hostmap

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

// Writer changes an index. After disk.ErrDamaged from any method, Build a new one.
type Writer struct {
	*table
	path       string
	file       *os.File
	sync       disk.Sync
	used       Room
	checkpoint checkpoint
}

// OpenWriter opens the index in dir as of its last Checkpoint. Before anything else, the caller
// must pass every binding made since then to one call of Apply, in the same order.
func OpenWriter(dir string, sync disk.Sync) (*Writer, error) {
	w, err := mapForWriting(filepath.Join(dir, FileName), sync)
	if err != nil {
		return nil, err
	}
	if w.checkpoint, err = readCheckpoint(w.file); err == nil {
		w.used = w.checkpoint.used
		err = setRetired(w.file, 0) // a writer may have died just before it replaced this file
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func mapForWriting(path string, sync disk.Sync) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	t, err := mapTable(file, unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Writer{table: t, path: path, file: file, sync: sync}, nil
}

// Get returns a key's value, which is zero if the key is absent.
func (w *Writer) Get(kind Kind, key []byte) (value Value, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	return w.get(kind, key)
}

// Fits reports whether Apply has room for bindings.
func (w *Writer) Fits(bindings []Binding) bool {
	need := roomFor(bindings)
	return slotsFor(w.used.cells+need.cells) <= w.slots && w.heapEnd()+need.bytes <= w.size
}

// Load is the share of the index that would be taken after bindings, by dead cells too.
func (w *Writer) Load(bindings []Binding) float64 {
	need := roomFor(bindings)
	return max(float64(slotsFor(w.used.cells+need.cells))/float64(w.slots), float64(w.used.bytes+need.bytes)/float64(w.size-w.heapAt()))
}

// Cells counts the bindings that the file holds, the dead ones too.
func (w *Writer) Cells() int { return int(w.used.cells) }

// Rest takes the file's pages out of this process's memory. They stay in the page cache.
func (w *Writer) Rest() { w.shed() }

func (w *Writer) heapEnd() uint64 { return w.heapAt() + w.used.bytes }

// Apply makes bindings visible to readers, one by one and in order.
//
// It is also how an index recovers. A power cut leaves each page as it was at any time since the
// checkpoint, but the same bindings give the same cells at the same offsets. So once all the cells
// are written every slot is sound again, and linking them fills in what is missing. A slot never
// goes back to an earlier cell, so readers that outlived the last writer notice nothing.
func (w *Writer) Apply(bindings []Binding) (err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	if !w.Fits(bindings) {
		return fmt.Errorf("%s has no room for its log: %w", w.path, disk.ErrDamaged)
	}
	offset := w.heapEnd()
	c := make(cell, 0, 128)
	for _, b := range bindings {
		c = encodeCell(c, b, w.heapEnd())
		if place := w.data[w.heapEnd():][:len(c)]; !bytes.Equal(place, c) { // keep clean pages clean
			copy(place, c)
		}
		w.used.Add(b)
	}
	for _, b := range bindings {
		if err := w.link(b, offset); err != nil {
			return err
		}
		offset += cellSize(len(b.Key))
	}
	return nil
}

func (w *Writer) link(b Binding, offset uint64) error {
	hash := w.hash(b.Kind, b.Key)
	at, err := w.probe(hash, b.Kind, b.Key)
	switch {
	case err != nil:
		return err
	case at.offset >= w.heapEnd():
		return fmt.Errorf("%s is ahead of its log: %w", w.path, disk.ErrDamaged)
	case at.offset >= offset:
		return nil
	}
	if b.Value.Location == 0 {
		w.word(removalsAt).Add(1)
	}
	w.slot(at.index).Store(uint64(newSlot(hash, offset)))
	return nil
}

// Ahead reports whether the file holds bindings beyond those that were applied since it was
// opened: the log has then lost its end.
func (w *Writer) Ahead() bool {
	var next [8]byte
	_, _ = w.file.ReadAt(next[:], int64(w.heapEnd())) // at the end of the file there are none
	return next != [8]byte{}
}

// Slots is the end of the range that Scan covers.
func (w *Writer) Slots() uint64 { return w.slots }

// Scan checks the slots in [from, to), and visits the keys that are present. A Key points into
// the mapping: copy it to keep it.
func (w *Writer) Scan(from, to uint64, visit func(Binding) error) (err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	for index := from; index < min(to, w.slots); index++ {
		s := slot(w.slot(index).Load())
		if s == emptySlot {
			continue
		}
		c, ok := cellAt(w.data, s.offset())
		if !ok || !s.sound() {
			return disk.ErrDamaged
		}
		if value := c.value(); value.Location != 0 {
			if err := visit(Binding{Kind: c.kind(), Key: c.key(), Value: value}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reachable reports whether a new Reader would open this very file, and settle on it.
func (w *Writer) Reachable() bool {
	if _, err := readGeometry(w.file); err != nil {
		return false
	}
	var retired [8]byte
	_, err := w.file.ReadAt(retired[:], retiredAt)
	return err == nil && retired == [8]byte{} && w.isAt(w.path)
}

// Close leaves the file to its readers.
func (w *Writer) Close() error {
	return errors.Join(unix.Munmap(w.data), w.file.Close())
}
