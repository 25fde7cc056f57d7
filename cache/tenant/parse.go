package tenant

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"
)

// SchemaKey is where a document may tell an editor of its JSON Schema. It is dropped as the document is read.
const SchemaKey = "$schema"

// Options are the circumstances in which a document is read.
type Options struct {
	// Name is the tenant's. If it is empty, the document has to carry its own. Otherwise it takes
	// this one, and may not carry another. A shared thing's whole name makes the document one.
	Name string
	// Now is when certificates must be valid. If it is zero, their dates are not checked.
	Now time.Time
	// Previous is the canonical document whose secrets the masks in this one stand for.
	Previous []byte
	// RefuseFault makes `fault` an invalid field.
	RefuseFault bool
	// CheckOrigin, if set, may refuse any of the document's own origins.
	CheckOrigin func(OriginURL) error
	// CheckScript, if set, may refuse the JavaScript of any of the document's own actions.
	CheckScript func(source string) error
	// Shared finds what the document uses, to judge it with that merged in. If it is nil, the
	// document is judged as far as it can be alone.
	Shared Lookup
}

// MaskedError refuses a document that has masks for which Options.Previous has no secrets.
type MaskedError struct {
	// Name is the tenant's.
	Name   string
	Faults Errors
}

func (e *MaskedError) Error() string { return e.Faults.Error() }
func (e *MaskedError) Unwrap() error { return e.Faults }

// Parse reads a document from JSON or YAML, with or without a name. Its error is, or wraps, Errors.
func Parse(raw []byte) (*Document, error) {
	return parse(new(report), raw, func(*report, *place, *Document) {})
}

// ParseAs is ParseWith, given only the name.
func ParseAs(name string, raw []byte) (*Document, error) {
	return ParseWith(Options{Name: name}, raw)
}

// ParseWith is Parse for a document that must end up with a name.
func ParseWith(options Options, raw []byte) (*Document, error) {
	r := &report{now: options.Now, refuseFault: options.RefuseFault, folder: Folder(options.Name), shared: options.Shared}
	r.checkOrigin, r.checkScript = options.CheckOrigin, options.CheckScript
	if len(options.Previous) > 0 {
		_, r.secrets.kept = skim(options.Name, options.Previous)
	}
	var name string
	doc, err := parse(r, raw, func(r *report, at *place, doc *Document) {
		doc.settleName(r, at, options.Name)
		name = doc.Name
	})
	if faults, ok := errors.AsType[Errors](err); ok && r.secrets.missing && CheckName(ShortName(name)) == nil && Folder(name) == r.folder {
		return nil, &MaskedError{Name: name, Faults: faults}
	}
	return doc, err
}

func (d *Document) settleName(r *report, at *place, name string) {
	switch {
	case name == "" && d.Name == "":
		r.fault(at, "is required here, to say which tenant this is")
	case name == "":
	case d.Name != "" && d.Name != ShortName(name):
		r.fault(at, "is %s, but the document was sent for the %s %s; correct it or leave it out", quote(d.Name), Noun(name), quote(ShortName(name)))
		d.Name = name
	default:
		d.Name = name
		if err := CheckNameIn(Folder(name), ShortName(name)); err != nil {
			r.fault(at, "%v", err)
		}
	}
}

func parse(r *report, raw []byte, settleName func(*report, *place, *Document)) (*Document, error) {
	text, errs := readText(raw)
	if errs != nil {
		return nil, errs
	}
	doc, errs := parseText(r, text, settleName)
	if errs == nil {
		return doc, nil
	}
	if cause := explainMangling(raw, text); cause != nil {
		errs = cause
	}
	return nil, withoutKeys(errs, text)
}

func parseText(r *report, text string, settleName func(*report, *place, *Document)) (*Document, Errors) {
	tree, errs := readObject(r.folder, text)
	if errs != nil {
		return nil, errs
	}
	root := &place{line: tree.line, node: tree}
	doc := decodeDocument(r, root)
	settleName(r, root.field("name"), doc)
	doc.hasSecrets = r.secrets.found
	if r.folder == Profiles {
		doc.tree = tree
	}
	if len(r.errors) == 0 && r.shared != nil {
		doc.checkMerged(r, root)
	}
	doc.datasets = r.checkDatasets()
	if len(r.errors) > 0 {
		return nil, r.sorted()
	}
	// Every node parses the canonical form again, and escapes can make it the longer one.
	doc.canonical = doc.Canonical()
	if size := len(doc.canonical); size > MaxDocumentSize {
		return nil, refusal(1, "the document has %d bytes when written as JSON; the limit is %d", size, MaxDocumentSize)
	}
	return doc, nil
}

// readObject reads the tree of a document that belongs in a folder.
func readObject(folder, text string) (*node, Errors) {
	noun, needs := "tenant", "hosts and origins"
	switch folder {
	case Profiles:
		noun, needs = "profile", "the fields that its tenants share"
	case Blocks:
		noun, needs = "block", "cidrs or lists"
	case Certificates, Issued:
		noun, needs = "certificate", "the fields certificate and key, or else PEM that holds both"
		if isBundle(text) {
			return readBundle(text)
		}
	}
	tree, errs := readTree(text)
	switch {
	case errs != nil:
		return nil, errs
	case tree.kind == kindNull:
		return nil, refusal(1, "the document is empty; a %s needs %s", noun, needs)
	case tree.kind != kindObject:
		return nil, refusal(tree.line, "the document must be an object with %s, not %s", needs, tree.describe())
	}
	tree.members = slices.DeleteFunc(tree.members, func(m member) bool { return m.key == SchemaKey && m.value.kind == kindString })
	return tree, nil
}

func decodeDocument(r *report, root *place) *Document {
	if r.folder == Blocks {
		return decodeBlock(r, root)
	}
	if r.folder == Datasets {
		return decodeManifest(r, root)
	}
	if holdsCertificate(r.folder) {
		return decodeCertificate(r, root)
	}
	doc := new(Document)
	decode(r, root, reflect.ValueOf(doc).Elem())
	return doc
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
