package source

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"path"
	"strings"

	"lintel/cache/tenant"
)

const (
	// maxFileSize bounds a file that is read whole. An import is not.
	maxFileSize = 64 << 20
	// sniffSize holds an import's first line, and the beginning of its second.
	sniffSize = 2 * tenant.MaxDocumentSize
)

// document is one of a file's.
type document struct {
	name, file string
	// above counts the file's lines before the part that source was read from.
	above  int
	source tenant.Source
}

func (d *document) locate(mistake tenant.FieldError) Mistake {
	mistake.Line = d.above + d.source.LineOf(mistake.Path)
	if strings.HasPrefix(mistake.Message, "in the profile ") { // the path is then the profile's
		mistake.Line = d.above + d.source.LineOf("profile")
	}
	return Mistake{d.file, mistake}
}

func (s *Set) addFile(name string, file io.ReadCloser, size int64) {
	open, folder, kind := newStream(name, file, size), folderOf(name), extension(name)
	if name == stdinName {
		folder = ""
	}
	if folder == tenant.Datasets {
		s.addDataset(open)
		return
	}
	open.content = tenant.NewTextReader(open.content)
	if kind == ".ndjson" || kind == ".jsonl" {
		s.addImport(open, folder)
		return
	}
	head, err := io.ReadAll(io.LimitReader(open.content, sniffSize))
	if open.content = io.MultiReader(bytes.NewReader(head), open.content); err == nil && isImport(head) {
		s.addImport(open, folder)
		return
	}
	defer file.Close()
	var text []byte
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(open.content, maxFileSize+1))
	}
	switch {
	case err != nil:
		s.cannotRead(name, err)
	case len(text) > maxFileSize:
		s.blame(name, 0, "", "it is larger than %d MiB; only a file of one JSON document a line may be", maxFileSize>>20)
	default:
		s.addDocuments(name, folder, string(text))
	}
}

func (s *Set) addDataset(open *stream) {
	s.datasets = append(s.datasets, open)
	open.dataset = path.Join(tenant.Datasets, stem(open.name))
	if err := tenant.CheckNameIn(tenant.Datasets, stem(open.name)); err != nil {
		s.blame(open.name, 0, "", "a dataset is named after its file, and %v", err)
		return
	}
	s.claim(open.dataset, open.name, 0)
}

func (s *Set) addImport(open *stream, folder string) {
	s.imports = append(s.imports, open)
	if folder != "" {
		s.blame(open.name, 0, "", "a file of one document a line holds tenants only, and this one is among the %s", folder)
	}
}

// isImport is true of a JSON object on one line, with another after it.
func isImport(head []byte) bool {
	first, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return bytes.HasPrefix(first, []byte("{")) && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{")) && json.Valid(first)
}

func (s *Set) addDocuments(file, folder, text string) {
	var found []*document
	known := len(s.mistakes)
	for above, part := range parts(text) {
		sources, mistakes := tenant.ReadSources(folder, []byte(part))
		for _, mistake := range mistakes {
			s.blame(file, above+mistake.Line, mistake.Path, "%s", mistake.Message)
		}
		for _, source := range sources {
			found = append(found, &document{file: file, above: above, source: source})
		}
	}
	whole := len(s.mistakes) == known
	if whole && len(found) == 0 {
		s.blame(file, 0, "", "it holds no document")
	}
	for _, d := range found {
		s.addDocument(d, folder, whole && len(found) == 1)
	}
}

func (s *Set) addDocument(d *document, folder string, alone bool) {
	line := d.above + d.source.LineOf("name")
	written, named := d.source.Name()
	switch {
	case named:
	case d.file == stdinName:
		s.blame(d.file, line, "name", "is required, since there is no file to take a name from")
		return
	case !alone:
		s.blame(d.file, line, "name", "is required in a file of several documents")
		return
	default:
		written = stem(d.file)
	}
	var err error
	switch d.name, err = parseNameIn(folder, written); {
	case err != nil && !named:
		s.blame(d.file, line, "name", "is left out, so the file's stands for it, and %v", err)
	case err != nil:
		s.blame(d.file, line, "name", "%v", err)
	case tenant.Folder(d.name) == tenant.Datasets:
		s.blame(d.file, line, "name", "a dataset is no document: put its file in a directory named %s", tenant.Datasets)
	case s.claim(d.name, d.file, line):
		s.documents = append(s.documents, d)
	}
}

// parts yields the documents of a YAML stream, each after the number of lines above it. YAML lets no
// value hold a line that begins with a marker, so they can be told apart before they are parsed, and a
// mistake in one hides none in the next.
func parts(text string) iter.Seq2[int, string] {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	return func(yield func(int, string) bool) {
		var (
			start, end, above, number int
			filled                    bool
		)
		for line := range strings.Lines(text) {
			content := strings.TrimSpace(line)
			if isMarker(line, "---") || isMarker(line, "...") {
				if filled && !yield(above, text[start:end]) {
					return
				}
				start, above, filled, content = end+len("---"), number, false, strings.TrimSpace(line[len("---"):])
			}
			filled = filled || content != "" && content[0] != '#' && line[0] != '%'
			end, number = end+len(line), number+1
		}
		if filled {
			yield(above, text[start:])
		}
	}
}

func isMarker(line, marker string) bool {
	rest, ok := strings.CutPrefix(line, marker)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], " \t\n"))
}
