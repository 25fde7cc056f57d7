package tenant

import (
	"encoding/json"
	"errors"
	"strings"
)

// jsonSyntax says where and why a text stops being JSON.
type jsonSyntax struct {
	line    int
	rest    string // the text from there on
	message string
}

// tooDeep reports whether it was encoding/json's own limit, far past ours, that ended the text.
func (s *jsonSyntax) tooDeep() bool {
	return strings.HasSuffix(s.message, "exceeded max depth")
}

// checkJSON returns nil if text is one JSON value. It does not recurse, however deep the text.
func checkJSON(text string) *jsonSyntax {
	if json.Valid([]byte(text)) {
		return nil
	}
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal([]byte(text), new(json.RawMessage)), &syntax) {
		return nil
	}
	offset := max(int(syntax.Offset)-1, 0)
	return &jsonSyntax{line: lineAt(text, offset), rest: text[offset:], message: syntax.Error()}
}

// jsonReader walks a text that is known to be JSON. json.Decoder's tokens cost far more.
type jsonReader struct {
	rest   string
	line   int
	budget budget
}

// readJSON builds the tree of a text that has passed checkJSON.
func readJSON(text string) (*node, Errors) {
	r := jsonReader{rest: text, line: 1}
	return r.value(0)
}

// peek passes over spaces and separators, and returns the byte that follows them.
func (r *jsonReader) peek() byte {
	for ; ; r.rest = r.rest[1:] {
		switch c := r.rest[0]; c {
		case '\n':
			r.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

// next reads a scalar or an opening bracket.
func (r *jsonReader) next() *node {
	first := r.peek()
	n := &node{line: r.line}
	switch first {
	case '"':
		n.kind, n.text = kindString, r.quoted()
	case '{':
		n.kind, r.rest = kindObject, r.rest[1:]
	case '[':
		n.kind, r.rest = kindList, r.rest[1:]
	case 'n':
		r.word()
	case 't', 'f':
		n.kind, n.text = kindBool, r.word()
	default:
		n.kind, n.text = kindNumber, r.word()
	}
	return n
}

func (r *jsonReader) word() (word string) {
	end := strings.IndexAny(r.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(r.rest)
	}
	word, r.rest = r.rest[:end], r.rest[end:]
	return word
}

func (r *jsonReader) quoted() string {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	literal := r.rest[:end+1]
	if r.rest = r.rest[end+1:]; !escaped {
		return literal[1:end]
	}
	var text string
	_ = json.Unmarshal([]byte(literal), &text) // it has been checked
	return text
}

func (r *jsonReader) value(depth int) (*node, Errors) {
	n := r.next()
	if errs := r.budget.spend(n, depth); errs != nil {
		return nil, errs
	}
	if n.kind != kindList && n.kind != kindObject {
		return n, nil
	}
	for c := r.peek(); c != ']' && c != '}'; c = r.peek() {
		if errs := r.entry(n, depth+1); errs != nil {
			return nil, errs
		}
	}
	r.rest = r.rest[1:]
	return n, nil
}

func (r *jsonReader) entry(parent *node, depth int) Errors {
	if parent.kind == kindList {
		item, errs := r.value(depth)
		parent.items = append(parent.items, item)
		return errs
	}
	key, line := r.quoted(), r.line
	if errs := r.budget.spendKey(key, line); errs != nil {
		return errs
	}
	value, errs := r.value(depth)
	parent.members = append(parent.members, member{key: key, line: line, value: value})
	return errs
}
