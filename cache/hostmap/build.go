package hostmap

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"lintel/cache/store/disk"
)

const (
	// A new file has twice the room that it needs, and this much more.
	spareCells = 256
	spareBytes = 64 * spareCells

	fillChunk = 64 << 10
)

// slotsFor keeps a table at most two thirds full, even if every cell is for a new key.
func slotsFor(cells uint64) uint64 { return cells + cells/2 + 1 }

// Build makes a new index with room for twice need, has fill apply its bindings and return the
// first checkpoint's note, and only then puts it in the place of dir's old index, if there is one.
func Build(dir string, need Room, fill func(*Writer) (note []byte, err error)) (*Writer, error) {
	path := filepath.Join(dir, FileName)
	temporary := path + ".tmp"
	defer os.Remove(temporary)
	if err := allocate(temporary, need); err != nil {
		return nil, err
	}
	w, err := mapForWriting(temporary)
	if err != nil {
		return nil, err
	}
	note, err := fill(w)
	if err == nil {
		err = w.Checkpoint(note)
	}
	if err := errors.Join(err, w.file.Sync(), w.Close()); err != nil {
		return nil, err
	}
	// In this order, a crash cannot leave readers on a replaced file that does not say so.
	if err := retireFile(path); err != nil {
		return nil, err
	}
	if err := disk.Install(temporary, path); err != nil {
		return nil, err
	}
	return OpenWriter(dir) // a fresh mapping, with none of the pages resident
}

// Grow builds an index of the keys that are present, with room for more. On success the caller
// goes on with the new Writer and closes this one.
func (w *Writer) Grow(more []Binding, note []byte) (*Writer, error) {
	need := roomFor(more)
	if err := w.Scan(0, w.slots, func(b Binding) error { need.Add(b); return nil }); err != nil {
		return nil, err
	}
	return Build(filepath.Dir(w.path), need, func(next *Writer) ([]byte, error) {
		return note, w.Scan(0, w.slots, func(b Binding) error { return next.Apply([]Binding{b}) })
	})
}

// allocate writes every byte of an empty index: a full disk is then an error here, and not a
// fault when a hole is first touched.
func allocate(path string, need Room) error {
	g := geometry{seed: rand.Uint64(), slots: slotsFor(2*need.cells + spareCells)}
	g.size = g.heapAt() + 2*need.bytes + spareBytes
	if g.size > maxFileSize {
		return fmt.Errorf("the hostmap would need %d bytes, and the limit is %d", g.size, uint64(maxFileSize))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	header := make([]byte, slotsAt)
	copy(header[geometryAt:], g.frame())
	if _, err = file.Write(header); err == nil {
		err = writeWords(file, uint64(emptySlot), 8*g.slots)
	}
	if err == nil {
		err = writeWords(file, 0, g.size-g.heapAt())
	}
	return errors.Join(err, file.Close())
}

func writeWords(file *os.File, word, size uint64) error {
	chunk := bytes.Repeat(appendWords(nil, word), fillChunk/8)
	for size > 0 {
		n, err := file.Write(chunk[:min(size, fillChunk)])
		if err != nil {
			return err
		}
		size -= uint64(n)
	}
	return nil
}

// Retire sends this file's readers to the one that replaced it. Build does so by name, which
// does not reach a file that was deleted.
func (w *Writer) Retire() error { return setRetired(w.file, 1) }

func retireFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(setRetired(file, 1), file.Close())
}

// setRetired writes through the file, which works even when it is truncated or its header is lost.
func setRetired(file *os.File, flag uint64) error {
	_, err := file.WriteAt(appendWords(nil, flag), retiredAt)
	return err
}
