package tenant

import (
	"encoding/json"
	"slices"
	"strings"
)

// Source is a document that has been read, but not judged. A client uses it to send a file as a line
// of an import, and to find in the file the faults that come back.
type Source struct{ tree *node }

// ReadSources reads JSON or YAML that belongs in a folder: one document, a list of them, or none.
func ReadSources(folder string, raw []byte) ([]Source, Errors) {
	text, errs := readText(raw)
	if errs != nil {
		return nil, errs
	}
	read := readTree
	if holdsCertificate(folder) && isBundle(text) {
		read = readBundle
	}
	tree, errs := read(text)
	if errs != nil {
		return nil, withoutKeys(errs, text)
	}
	trees := []*node{tree}
	if tree.kind == kindList || tree.kind == kindNull {
		trees = tree.items
	}
	sources := make([]Source, len(trees))
	for i, tree := range trees {
		if sources[i].tree = tree; tree.kind != kindObject {
			return nil, withoutKeys(refusal(tree.line, "a document must be an object with fields, not %s", tree.describe()), text)
		}
	}
	return sources, nil
}

// Name returns the field of that name, as it was written.
func (s Source) Name() (name string, present bool) {
	if field := s.tree.field("name"); field.present() {
		return field.text, true
	}
	return "", false
}

// OneLine returns the document under a name, or none, on one line that reads as the original does. It
// is JSON, unless a number or a boolean was spelled as only YAML allows.
func (s Source) OneLine(name string) []byte {
	members := slices.Clone(s.tree.members)
	if i := slices.IndexFunc(members, func(m member) bool { return m.key == "name" }); i >= 0 {
		members = slices.Delete(members, i, i+1)
	}
	if name != "" {
		members = slices.Insert(members, 0, member{key: "name", value: &node{kind: kindString, text: name}})
	}
	return (&node{kind: kindObject, members: members}).appendTo(nil)
}

func (n *node) appendTo(line []byte) []byte {
	switch n.kind {
	case kindNull:
		return append(line, "null"...)
	case kindString:
		quoted, _ := json.Marshal(n.text) // a string cannot fail
		return append(line, quoted...)
	case kindList:
		line = append(line, '[')
		for i, item := range n.items {
			line = item.appendTo(appendComma(line, i))
		}
		return append(line, ']')
	case kindObject:
		line = append(line, '{')
		for i, m := range n.members {
			line = (&node{kind: kindString, text: m.key}).appendTo(appendComma(line, i))
			line = m.value.appendTo(append(line, ": "...))
		}
		return append(line, '}')
	default:
		return append(line, n.text...)
	}
}

func appendComma(line []byte, index int) []byte {
	if index == 0 {
		return line
	}
	return append(line, ", "...)
}

// LineOf returns the line of a fault's path, or of as much of the path as the document has.
func (s Source) LineOf(path string) int {
	return (&place{line: s.tree.line, node: s.tree}).lineOf(path)
}

func (p *place) lineOf(path string) int {
	var children []*place
	for _, m := range p.node.members {
		children = append(children, p.member(m))
	}
	for i := range p.node.items {
		children = append(children, p.item(i))
	}
	for _, child := range slices.Backward(children) { // of a key that is repeated, the last is at fault
		if rest, ok := strings.CutPrefix(path, child.path); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return child.lineOf(path)
		}
	}
	return p.line
}
