package tenant

import (
	"reflect"
	"strings"
)

// Parse reads a document from JSON or YAML, with or without a name. Its error is always Errors.
func Parse(raw []byte) (*Document, error) {
	return parse(raw, func(*report, *place, *Document) {})
}

// ParseAs is Parse for a document that must end up with a name. If name is empty, the document has
// to carry its own. Otherwise it takes that name, and may not carry another.
func ParseAs(name string, raw []byte) (*Document, error) {
	return parse(raw, func(r *report, at *place, doc *Document) {
		switch {
		case name == "" && doc.Name == "":
			r.fault(at, "is required here, to say which tenant this is")
		case name == "":
		case doc.Name != "" && doc.Name != name:
			r.fault(at, "is %s, but the document was sent for the tenant %s; correct it or leave it out", quote(doc.Name), quote(name))
		default:
			doc.Name = name
			if err := CheckName(name); err != nil {
				r.fault(at, "%v", err)
			}
		}
	})
}

func parse(raw []byte, settleName func(*report, *place, *Document)) (*Document, error) {
	text, errs := readText(raw)
	if errs != nil {
		return nil, errs
	}
	doc, errs := parseText(text, settleName)
	if errs != nil {
		if cause := explainMangling(raw, text); cause != nil {
			return nil, cause
		}
		return nil, errs
	}
	return doc, nil
}

func parseText(text string, settleName func(*report, *place, *Document)) (*Document, Errors) {
	tree, errs := readTree(text)
	if errs != nil {
		return nil, errs
	}
	switch tree.kind {
	case kindObject:
	case kindNull:
		return nil, refusal(1, "the document is empty; a tenant needs hosts and origins")
	default:
		return nil, refusal(tree.line, "the document must be an object with hosts and origins, not %s", tree.describe())
	}

	var r report
	doc := new(Document)
	root := &place{line: tree.line, node: tree}
	decode(&r, root, reflect.ValueOf(doc).Elem())
	settleName(&r, root.field("name"), doc)
	if len(r.errors) > 0 {
		return nil, r.sorted()
	}
	// Every node parses the canonical form again, and escapes can make it the longer one.
	if size := len(doc.Canonical()); size > MaxDocumentSize {
		return nil, refusal(1, "the document has %d bytes when written as JSON; the limit is %d", size, MaxDocumentSize)
	}
	return doc, nil
}

// readTree reads text as JSON if it is JSON, and otherwise as YAML, which also takes in JSON's
// unambiguous misspellings: trailing commas, single quotes and bare words.
func readTree(text string) (*node, Errors) {
	syntax := checkJSON(text)
	if syntax == nil {
		return readJSON(text)
	}
	if syntax.tooDeep() {
		return nil, tooDeep(syntax.line)
	}
	if strings.HasPrefix(syntax.rest, "//") || strings.HasPrefix(syntax.rest, "/*") {
		return nil, refusal(syntax.line, "JSON has no comments; remove this one, or write the document as YAML, where a comment starts with #")
	}
	if startsWithCurlyQuote(syntax.rest) {
		return nil, refusal(syntax.line, curlyQuoteMessage)
	}
	tree, errs, malformed := readYAML(text)
	switch {
	case malformed && meantAsJSON(text):
		return nil, refusal(syntax.line, "invalid JSON: %s", syntax.message)
	case malformed && lostQuotes(text):
		errs[0].Message += "; if this was JSON, its quotes were removed by the shell: " + shellCure
	}
	return tree, errs
}

func meantAsJSON(text string) bool {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "{")
	return ok && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}
