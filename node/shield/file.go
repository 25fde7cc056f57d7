package shield

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"
)

// slack is how many lines may be added to a short file before it is written anew.
const slack = 1024

// File is a Journal that is kept on disk: a line of JSON for each page, of which a tenant's last counts.
type File struct {
	Journal
	path string
	room int // lines that may be added before it is written anew
}

// Open reads the journal at path. With an error it still returns one that can be used.
func Open(path string, now time.Time) (*File, error) {
	f := &File{path: path}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	for line := range bytes.Lines(data) {
		var page Page
		if json.Unmarshal(line, &page) == nil {
			f.Put(page)
		}
	}
	f.prune(now, maxTenants)
	return f, err
}

// Write puts pages in the journal, where they stay even if the disk refuses them. Only vetoes are
// synced: after a power cut the node applies its trials again, but nothing would repeat a veto.
func (f *File) Write(now time.Time, pages ...Page) error {
	var changed []Page
	sync := false
	for _, page := range pages {
		if f.Put(page) {
			changed, sync = append(changed, page), sync || len(page.Vetoes) > 0
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if f.room -= len(changed); f.room < 0 {
		return f.rewrite(now)
	}
	err := write(f.path, os.O_APPEND, changed, sync)
	if err != nil {
		f.room = 0 // a line may be torn
	}
	return err
}

func (f *File) rewrite(now time.Time) error {
	f.prune(now, maxTenants)
	pages := make([]Page, 0, len(f.pages))
	for _, page := range f.pages {
		pages = append(pages, page)
	}
	draft := f.path + ".new"
	if err := write(draft, os.O_TRUNC, pages, len(f.vetoed) > 0); err != nil {
		return err
	}
	if err := os.Rename(draft, f.path); err != nil {
		return err
	}
	f.room = len(pages)/2 + slack
	return nil
}

func write(path string, mode int, pages []Page, sync bool) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, page := range pages {
		if err := encoder.Encode(page); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(lines.Bytes()); err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
