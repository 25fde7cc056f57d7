package taster

import (
	"fmt"

	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy"
	"lintel/proxy/sample"
)

// Comparison asks what would change if a sample's Document took the place of its Previous. Both are
// canonical, and have been tasted. An empty one means that there is no tenant.
type Comparison struct {
	Recent []sample.Entry
	// Heirs names, for hosts of the recent requests, any other tenant that would serve them.
	Heirs map[string]string
	// FieldsOnly asks for the Diff alone, which needs none of what the documents use.
	FieldsOnly bool
}

// Contrast is the answer to a Comparison.
type Contrast struct {
	// Diff holds the first of the Differences.
	Diff        []Difference
	Differences int
	// Different is the share of the recent requests that would fare differently, and Findings are
	// the commonest ways in which they would.
	Different float64
	Findings  []Finding
}

// side is one of the two documents of a comparison.
type side struct {
	document value
	fates    []proxy.Fate
}

func compare(stage proxy.Stage, s Sample, at *shelf) Verdict {
	before, err := readSide(stage, s.Name, s.Previous, s.Comparison, at)
	if err != nil {
		return refuse(fmt.Errorf("the stored revision cannot be compared with: %s", err.Error()))
	}
	after, err := readSide(stage, s.Name, s.Document, s.Comparison, at)
	if err != nil {
		return refuse(err)
	}
	contrast := new(Contrast)
	contrast.diff("", before.document, after.document)
	contrast.find(s.Comparison, before.fates, after.fates)
	return Verdict{Name: s.Name, Contrast: contrast}
}

func readSide(stage proxy.Stage, name string, canonical []byte, c *Comparison, at *shelf) (side, error) {
	document := value{open: []byte("{}"), shown: []byte("{}")}
	var flat []byte
	if len(canonical) > 0 {
		options := tenant.Options{Name: name}
		if !c.FieldsOnly {
			options.Shared = at.find
		}
		doc, err := tenant.ParseWith(options, canonical)
		if err != nil {
			return side{}, err
		}
		document.open = doc.Canonical()
		document.shown = doc.View(document.open)
		if c.FieldsOnly {
			return side{document: document}, nil
		}
		if flat, err = at.link(doc, translate.Tenant(doc, 0)); err != nil {
			return side{}, err
		}
	}
	fates, err := stage.Replay(flat, c.Recent)
	return side{document, fates}, err
}

// perItem is more than what a message adds to the texts of an entry, a difference or a finding.
const perItem = 128

func (c *Comparison) size() (size int) {
	if c == nil {
		return 0
	}
	for _, e := range c.Recent {
		size += len(e.Method) + len(e.Host) + len(e.Path) + perItem
	}
	for host, heir := range c.Heirs {
		size += len(host) + len(heir) + perItem
	}
	return size
}

// Size is an upper bound on what the contrast, which may be nil, takes in a message.
func (c *Contrast) Size() (size int) {
	if c == nil {
		return 0
	}
	for _, d := range c.Diff {
		size += len(d.Path) + len(d.From) + len(d.To) + perItem
	}
	for _, f := range c.Findings {
		size += len(fmt.Sprint(f)) + perItem
	}
	return size
}
