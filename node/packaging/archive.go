package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// tree is what an archive holds, by path. That of a directory ends in a slash.
type tree map[string]entry

type entry struct {
	content []byte
	mode    int64
	owner   int // the user and the group
}

func plain(content []byte) entry      { return entry{content: content, mode: 0o644} }
func executable(content []byte) entry { return entry{content: content, mode: 0o755} }

// tar adds the directories that the tree only implies, as root's.
func (t tree) tar(modified time.Time) ([]byte, error) {
	whole := tree{"": {mode: 0o755}}
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			whole[dir+"/"] = entry{mode: 0o755}
		}
	}
	maps.Copy(whole, t)

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(whole)) {
		e := whole[name]
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: "./" + name, Size: int64(len(e.content)), Mode: e.mode,
			Uid: e.owner, Gid: e.owner, ModTime: modified, Format: tar.FormatGNU,
		}
		if strings.HasSuffix(header.Name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}

func compress(content []byte) []byte {
	var compressed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression) // the level is valid
	_, _ = w.Write(content)                                        // and a Buffer takes everything
	_ = w.Close()
	return compressed.Bytes()
}
