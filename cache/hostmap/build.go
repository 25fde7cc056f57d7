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
	spareCells = 1024
	spareBytes = 64 * spareCells

	fillChunk = 64 << 10
)

// slotsFor keeps a table at most two thirds full, even if every cell is for a new key.
func slotsFor(cells uint64) uint64 { return cells + cells/2 + 1 }

// Draft is an index that is being filled, and that no reader sees yet.
type Draft struct{ *Writer }

// NewDraft begins an index at path, in the directory where it will be installed, with room for twice need.
func NewDraft(path string, need Room, sync disk.Sync) (Draft, error) {
	if err := allocate(path, need); err != nil {
		_ = os.Remove(path) // it may never have been made
		return Draft{}, err
	}
	w, err := mapForWriting(path, sync)
	return Draft{w}, err
}

// Install puts the draft in the place of the directory's index, with note as its first checkpoint's.
func (d Draft) Install(note []byte) (*Writer, error) {
	dir := filepath.Dir(d.path)
	path := filepath.Join(dir, FileName)
	if err := d.Checkpoint(note); err != nil {
		return nil, err
	}
	if err := d.Flush(); err != nil {
		return nil, err
	}
	// In this order, a crash cannot leave readers on a replaced file that does not say so.
	if err := retireFile(path); err != nil {
		return nil, err
	}
	if err := d.sync.Install(d.path, path); err != nil {
		return nil, err
	}
	return OpenWriter(dir, d.sync) // a fresh mapping, with none of the pages resident
}

// Discard ends every draft, whether or not it was installed.
func (d Draft) Discard() {
	_ = d.Close()         // what counts has been synced
	_ = os.Remove(d.path) // gone already if it was installed
}

// Build makes a new index with room for twice need, has fill apply its bindings and return the
// first checkpoint's note, and only then puts it in the place of dir's old index, if there is one.
func Build(dir string, need Room, sync disk.Sync, fill func(*Writer) (note []byte, err error)) (*Writer, error) {
	draft, err := NewDraft(filepath.Join(dir, FileName+".tmp"), need, sync)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	note, err := fill(draft.Writer)
	if err != nil {
		return nil, err
	}
	return draft.Install(note)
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
