package tenant

type kind uint8

const (
	kindNull kind = iota
	kindString
	kindNumber
	kindBool
	kindList
	kindObject
)

// node is a value in a document, with no trace of whether it was written as JSON or YAML.
type node struct {
	kind    kind
	line    int
	text    string // a string's value; a number or a boolean as it was written
	items   []*node
	members []member // in the order written, duplicates included
}

type member struct {
	key   string
	line  int
	value *node
}

// present reports whether there is a value. A field that is null counts as left out.
func (n *node) present() bool {
	return n != nil && n.kind != kindNull
}

// field returns an object's value for a key. Both may be nil.
func (n *node) field(key string) *node {
	if n != nil {
		for _, m := range n.members {
			if m.key == key {
				return m.value
			}
		}
	}
	return nil
}

func (n *node) describe() string {
	switch n.kind {
	case kindString:
		return "a string"
	case kindNumber:
		return "the number " + clip(n.text, maxQuotedLength)
	case kindBool:
		return "the boolean " + n.text
	case kindList:
		return "a list"
	case kindObject:
		return "an object"
	default:
		return "null"
	}
}

// budget holds a tree to the limits while it is being built.
type budget struct {
	nodes, bytes int
}

// spend counts a value that is inside depth lists and objects.
func (b *budget) spend(n *node, depth int) Errors {
	b.nodes++
	b.bytes += len(n.text)
	switch {
	case depth >= maxDepth && (n.kind == kindList || n.kind == kindObject):
		return tooDeep(n.line)
	case b.nodes > maxNodes:
		return tooManyNodes(n.line)
	case b.bytes > MaxDocumentSize:
		return refusal(n.line, "the document's text, with any aliases written out, is larger than the limit of %d bytes", MaxDocumentSize)
	}
	return nil
}

func (b *budget) spendKey(key string, line int) Errors {
	if len(key) > maxKeyLength {
		return keyTooLong(line)
	}
	return b.spend(&node{kind: kindString, line: line, text: key}, 0)
}

func tooDeep(line int) Errors {
	return refusal(line, "the document is nested deeper than the limit of %d levels", maxDepth)
}

func tooManyNodes(line int) Errors {
	return refusal(line, "the document, with any aliases written out, has more than the limit of %d keys and values", maxNodes)
}

func keyTooLong(line int) Errors {
	return refusal(line, "a key is longer than the limit of %d bytes", maxKeyLength)
}
