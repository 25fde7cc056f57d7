// Package source turns the files that people keep their configuration in into calls of the admin API,
// finds the mistakes that come back in those files, and writes a stored document as such a file.
//
// It judges only what it must to name a document; the rest is a taster's. A Set is read once, by one
// goroutine, while others may ask for progress and mistakes. What is wrong with files comes as Mistakes, all at once.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lintel/cache/tenant"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

const stdinName = "<stdin>"

// maxDepth is how far below a directory files are looked for. Only a loop of links goes further.
const maxDepth = 16

// Set is what some files hold.
type Set struct {
	// LeftOut lists the files in directories that are neither configuration nor an editor's.
	LeftOut []string

	documents []*document
	imports   []*stream
	datasets  []*stream
	// named holds where each name was first given.
	named    map[string]Mistake
	mistakes Mistakes
}

// Read reads files and directories, but for imports and datasets, which it only opens.
func Read(paths []string, stdin io.Reader) (*Set, error) {
	s := &Set{named: map[string]Mistake{}}
	for _, path := range paths {
		if path == Stdin {
			s.addFile(stdinName, io.NopCloser(stdin), 0)
		} else {
			s.addPath(path, 0)
		}
	}
	switch {
	case len(s.mistakes) > 0:
		s.Close()
		return nil, s.mistakes
	case len(s.documents)+len(s.imports)+len(s.datasets) == 0:
		return nil, fmt.Errorf("there is no .yaml, .yml, .json, .ndjson or .jsonl file in %s", strings.Join(paths, ", "))
	}
	return s, nil
}

// Close closes the files that are still open.
func (s *Set) Close() {
	for _, open := range slices.Concat(s.imports, s.datasets) {
		_ = open.file.Close() // it was only read
	}
}

func (s *Set) blame(file string, line int, path, format string, args ...any) {
	s.mistakes = append(s.mistakes, Mistake{file, tenant.FieldError{Line: line, Path: path, Message: fmt.Sprintf(format, args...)}})
}

func (s *Set) cannotRead(file string, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	s.blame(file, 0, "", "%v", err)
}

// addPath takes a file that was named whatever it is called, and one in a directory by its name.
func (s *Set) addPath(path string, depth int) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		s.cannotRead(path, err)
	case info.IsDir():
		s.addDirectory(path, depth)
	case depth > 0 && (!info.Mode().IsRegular() || !isConfiguration(path)):
		s.LeftOut = append(s.LeftOut, path)
	default:
		file, err := os.Open(path)
		if err != nil {
			s.cannotRead(path, err)
			return
		}
		s.addFile(path, file, info.Size())
	}
}

func (s *Set) addDirectory(path string, depth int) {
	if depth == maxDepth {
		s.blame(path, 0, "", "it is %d directories down; do links make a loop?", maxDepth)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		s.cannotRead(path, err)
	}
	for _, entry := range entries {
		if !isClutter(entry.Name()) {
			s.addPath(filepath.Join(path, entry.Name()), depth+1)
		}
	}
}

// isClutter knows what editors, merges and file managers leave beside the files that people mean.
func isClutter(name string) bool {
	return strings.ContainsAny(name[:1], ".#~") || strings.HasSuffix(name, "~") || strings.HasSuffix(name, ".schema.json") ||
		slices.Contains([]string{".bak", ".old", ".orig", ".rej", ".save", ".swp", ".tmp"}, extension(name)) ||
		slices.Contains([]string{"__MACOSX", "Thumbs.db", "desktop.ini"}, name)
}

func isConfiguration(path string) bool {
	switch kind := extension(path); {
	case folderOf(path) == tenant.Datasets:
		return kind != ".md"
	case kind == ".pem":
		return filepath.Base(directoryOf(path)) == tenant.Certificates
	default:
		return slices.Contains([]string{".yaml", ".yml", ".json", ".ndjson", ".jsonl"}, kind)
	}
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func directoryOf(path string) string {
	whole, _ := filepath.Abs(path) // failing that, the path as it is says as much as can be known
	return filepath.Dir(cmp.Or(whole, path))
}

// folderOf returns the kind of thing that a file holds, unless its documents say otherwise.
func folderOf(path string) string {
	if folder := filepath.Base(directoryOf(path)); slices.Contains(Folders(), folder) {
		return folder
	}
	if extension(path) == ".pem" {
		return tenant.Certificates
	}
	return ""
}

// claim refuses a name that is given twice, since either of the two might be the one that is meant.
func (s *Set) claim(name, file string, line int) bool {
	first, taken := s.named[name]
	if taken {
		s.blame(file, line, "name", "the %s %q is already in %s", tenant.Noun(name), tenant.ShortName(name), first.place())
		return false
	}
	s.named[name] = Mistake{File: file, FieldError: tenant.FieldError{Line: line}}
	return true
}
