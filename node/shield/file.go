package shield

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"lintel/cache/store"
	"lintel/cache/store/disk"
)

// reserve is the room that the file of vetoes keeps after its last line, so that a veto needs no free
// disk space. Once half of it is used, the file is written anew.
const reserve = 128 << 10

// Open takes up the journal in dir, and reads only its vetoes. nameOf says whose entry is at a location.
// With an error it still returns a Journal that can be used.
func Open(dir string, nameOf func(store.Location) (string, bool)) (*Journal, error) {
	_ = os.Mkdir(dir, 0o700) // it is there already, or the next step fails
	var swaps medium
	swaps, failure := os.OpenFile(filepath.Join(dir, "swaps"), os.O_RDWR|os.O_CREATE, 0o600) // for the life of the process
	if failure != nil {
		swaps = noMedium{failure}
	}
	j := newJournal(swaps, &vetoFile{path: filepath.Join(dir, "vetoes.jsonl")}, nameOf)
	return j, errors.Join(failure, j.file.read(j.noteVetoes))
}

// noMedium stands in for a file that could not be opened.
type noMedium struct{ err error }

func (n noMedium) ReadAt([]byte, int64) (int, error)  { return 0, n.err }
func (n noMedium) WriteAt([]byte, int64) (int, error) { return 0, n.err }

// vetoFile is a line of JSON for each page that has or had vetoes, and then the reserve, as empty
// lines. A tenant's last line counts. Unlike the table it is synced: after a power cut the node applies
// its trials again, but nothing would repeat a veto.
type vetoFile struct {
	path      string
	end, size int // of the lines, and of the file
}

func (f *vetoFile) read(put func(Page)) error {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	lines := bytes.TrimRight(data, "\n")
	f.end, f.size = len(lines), len(data)
	for line := range bytes.Lines(lines) {
		var page Page
		if json.Unmarshal(line, &page) == nil && len(page.Earlier) <= maxEarlier {
			put(page)
		}
	}
	return err
}

// write adds pages. all includes them, and is asked for only if the file is written anew.
func (f *vetoFile) write(pages []Page, all func() []Page) error {
	lines := linesOf(pages)
	if f.size-f.end-len(lines) < reserve/2 {
		if err := f.rewrite(linesOf(all())); err == nil || len(lines) == 0 {
			return err
		}
	}
	if len(lines) == 0 {
		return nil
	}
	err := writeAt(f.path, 0, lines, f.end, true)
	f.end += len(lines) // after an error too, as part may be there
	return err
}

func (f *vetoFile) rewrite(lines []byte) error {
	draft, data := f.path+".new", slices.Concat(lines, bytes.Repeat([]byte{'\n'}, reserve))
	err := writeAt(draft, os.O_TRUNC, data, 0, f.end+len(lines) > 0)
	if err == nil {
		err = disk.Install(draft, f.path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may never have been made
		return err
	}
	f.end, f.size = len(lines), len(data)
	return nil
}

// linesOf begins each line with a break, which ends one that was torn.
func linesOf(pages []Page) (lines []byte) {
	for _, page := range pages {
		line, _ := json.Marshal(page) // it has no field that can fail
		lines = append(append(lines, '\n'), line...)
	}
	return lines
}

func writeAt(path string, mode int, data []byte, offset int, sync bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, int64(offset)); err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
