package admin

import (
	"bytes"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// shelf holds the shared things that some samples are tasted with, each read once. One that is put
// there beforehand stands in for its wanted revision.
type shelf map[string]shelved

type shelved struct {
	*taster.Shared
	uses []string
}

func (s shelf) put(name string, document []byte, uses []string) {
	s[name] = shelved{&taster.Shared{Name: name, Document: document}, uses}
}

// lend gives a sample the things named, and those that they use.
func (s shelf) lend(v raftfsm.View, sample *taster.Sample, names []string) {
	for _, name := range names {
		if _, read := s[name]; !read {
			wanted := v.Wanted(name)
			s.put(name, v.Document(name, wanted.Number), wanted.Uses)
		}
		if item := s[name]; !slices.Contains(sample.Shared, item.Shared) {
			sample.Shared = append(sample.Shared, item.Shared)
			s.lend(v, sample, item.uses)
		}
	}
}

// seemsToUse guesses from a document's bytes, without parsing it, which shared things it names. A
// wrong guess costs only a second round at the taster.
func seemsToUse(document []byte) (names []string) {
	if name := wordAfter(document, "profile"); name != "" {
		names = append(names, tenant.Profiles+"/"+name)
	}
	if name := wordAfter(document, "certificate_ref"); name != "" {
		names = append(names, tenant.Certificates+"/"+name)
	}
	return names
}

// wordAfter returns the name that follows the first key and colon, or "".
func wordAfter(text []byte, key string) string {
	const padding = `"' `
	for {
		var found bool
		if _, text, found = bytes.Cut(text, []byte(key)); !found {
			return ""
		}
		if value, isKey := bytes.CutPrefix(bytes.TrimLeft(text, padding), []byte(":")); isKey {
			value = bytes.TrimLeft(value, padding)
			if end := bytes.IndexAny(value, padding+",}\r\n"); end >= 0 {
				value = value[:end]
			}
			if name := string(value); tenant.CheckName(name) == nil {
				return name
			}
		}
	}
}
