package source

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strconv"

	"lintel/cache/tenant"
)

// Step is one call, and so one rollout.
type Step struct {
	// Name is the whole name of what it puts, or "" if it is an import.
	Name string

	documents []*document
	streams   []*stream
}

// Steps puts what is used before its users: datasets, certificates, profiles, tenants, and blocks, which
// may name a tenant. All the tenants are one step. That is an import, unless there is just one and
// asImport is false.
func (s *Set) Steps(asImport bool) (steps []Step) {
	for _, dataset := range s.datasets {
		steps = append(steps, Step{Name: dataset.dataset, streams: []*stream{dataset}})
	}
	in := map[string][]*document{}
	for _, d := range s.documents {
		in[tenant.Folder(d.name)] = append(in[tenant.Folder(d.name)], d)
	}
	for _, folder := range []string{tenant.Certificates, tenant.Profiles, "", tenant.Blocks} {
		if folder == "" && (len(s.imports) > 0 || len(in[""]) > 1 || len(in[""]) == 1 && asImport) {
			steps = append(steps, Step{documents: in[""], streams: s.imports})
			continue
		}
		for _, d := range in[folder] {
			steps = append(steps, Step{Name: d.name, documents: []*document{d}})
		}
	}
	return steps
}

// Body returns what to send. It can be read once.
func (s Step) Body() io.Reader {
	var lines bytes.Buffer
	for _, d := range s.documents {
		if s.Name != "" {
			return bytes.NewReader(d.source.OneLine(""))
		}
		lines.Write(append(d.source.OneLine(d.name), '\n'))
	}
	readers := []io.Reader{&lines}
	for _, open := range s.streams {
		readers = append(readers, open)
	}
	return io.MultiReader(readers...)
}

// Streams reports whether the step has files that are sent as they are read, and so has Progress.
func (s Step) Streams() bool { return len(s.streams) > 0 }

// Progress says how much of them has been read. total is 0 if that is not known.
func (s Step) Progress() (done, total, lines int64) {
	for _, open := range s.streams {
		done, total, lines = done+open.consumed.Load(), total+open.size, lines+open.lines.Load()
	}
	if slices.ContainsFunc(s.streams, func(open *stream) bool { return open.size == 0 }) {
		total = 0
	}
	return done, total, lines
}

// Err returns the error, if any, that cut the body short.
func (s Step) Err() error {
	for _, open := range s.streams {
		if failure := open.failure.Load(); failure != nil {
			return *failure
		}
	}
	return nil
}

// Locate finds in the files what the API has said of the body.
func (s Step) Locate(errs tenant.Errors) (mistakes Mistakes) {
	earlier := regexp.MustCompile(`is already on line (\d+)$`)
	for _, mistake := range errs {
		if match := earlier.FindStringSubmatch(mistake.Message); match != nil && s.Name == "" {
			line, _ := strconv.Atoi(match[1]) // it is digits
			first := s.locate(tenant.FieldError{Line: line, Path: "name"})
			mistake.Message = earlier.ReplaceAllLiteralString(mistake.Message, "is already in "+first.place())
		}
		mistakes = append(mistakes, s.locate(mistake))
	}
	return mistakes.sorted()
}

func (s Step) locate(mistake tenant.FieldError) Mistake {
	if len(s.streams) == 0 || mistake.Line <= len(s.documents) && len(s.documents) > 0 {
		return s.documents[min(max(mistake.Line, 1), len(s.documents))-1].locate(mistake)
	}
	mistake.Line -= len(s.documents)
	last := len(s.streams) - 1
	for _, open := range s.streams[:last] {
		if lines := int(open.lines.Load()); mistake.Line > lines {
			mistake.Line -= lines
		} else {
			return Mistake{open.name, mistake}
		}
	}
	return Mistake{s.streams[last].name, mistake}
}
