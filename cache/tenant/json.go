package tenant

import (
	"encoding/json"
	"errors"
	"strconv"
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
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal([]byte(text), new(json.RawMessage)), &syntax) {
		return nil
	}
	offset := max(int(syntax.Offset)-1, 0)
	return &jsonSyntax{line: lineAt(text, offset), rest: text[offset:], message: syntax.Error()}
}

type jsonReader struct {
	text    string
	decoder *json.Decoder
	budget  budget
	offset  int // how far lines have been counted
	line    int
}

// readJSON builds the tree of a text that has passed checkJSON.
func readJSON(text string) (*node, Errors) {
	r := jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r.value(0)
}

// next reads a scalar or a bracket.
func (r *jsonReader) next() (*node, Errors) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, refusal(r.line, "invalid JSON: %v", err)
	}
	end := int(r.decoder.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end

	n := &node{line: r.line}
	switch token := token.(type) {
	case string:
		n.kind, n.text = kindString, token
	case json.Number:
		n.kind, n.text = kindNumber, token.String()
	case bool:
		n.kind, n.text = kindBool, strconv.FormatBool(token)
	case json.Delim:
		n.kind = kindList
		if token == '{' {
			n.kind = kindObject
		}
	}
	return n, nil
}

func (r *jsonReader) value(depth int) (*node, Errors) {
	n, errs := r.next()
	if errs != nil {
		return nil, errs
	}
	if errs := r.budget.spend(n, depth); errs != nil {
		return nil, errs
	}
	if n.kind != kindList && n.kind != kindObject {
		return n, nil
	}
	for r.decoder.More() {
		if errs := r.entry(n, depth+1); errs != nil {
			return nil, errs
		}
	}
	_, errs = r.next() // the closing bracket
	return n, errs
}

func (r *jsonReader) entry(parent *node, depth int) Errors {
	if parent.kind == kindList {
		item, errs := r.value(depth)
		parent.items = append(parent.items, item)
		return errs
	}
	key, errs := r.next()
	if errs != nil {
		return errs
	}
	if errs := r.budget.spendKey(key.text, key.line); errs != nil {
		return errs
	}
	value, errs := r.value(depth)
	parent.members = append(parent.members, member{key: key.text, line: key.line, value: value})
	return errs
}
