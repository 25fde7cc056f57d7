package tenant

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// readYAML builds the tree of a YAML text. Malformed tells a fault of syntax from the others.
func readYAML(text string) (tree *node, errs Errors, malformed bool) {
	tokens, errs := scanYAML(text)
	if errs != nil {
		return nil, errs, false
	}
	// Duplicate keys are left to decode, which reports them along with everything else.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, explainYAMLSyntax(text, err), true
	}

	tree = &node{line: 1}
	r := yamlReader{anchors: map[string]*node{}}
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if tree.present() {
			return nil, refusal(lineOf(document.Body), "a second YAML document starts here; send one tenant at a time"), false
		}
		if tree, errs = r.value(document.Body, 0); errs != nil {
			return nil, errs, false
		}
	}
	return tree, nil, false
}

func explainYAMLSyntax(text string, err error) Errors {
	line, message := 1, err.Error()
	var syntax yaml.Error
	if errors.As(err, &syntax) && syntax.GetToken() != nil {
		line, message = max(syntax.GetToken().Position.Line, 1), syntax.GetMessage()
	}
	lines := strings.SplitN(text, "\n", line+1)
	source := lines[min(line, len(lines))-1]
	switch {
	case strings.HasPrefix(strings.TrimLeft(source, " "), "\t"):
		return refusal(line, "invalid YAML: this line is indented with a tab; indent with spaces")
	case strings.HasPrefix(source, "```"):
		return refusal(line, "this line is a Markdown code fence; remove it and its partner")
	}
	return refusal(line, "invalid YAML: %s", clip(message, 2*maxQuotedLength))
}

type yamlReader struct {
	budget  budget
	anchors map[string]*node // only finished values, so that no alias can make a cycle
}

func lineOf(source ast.Node) int {
	return max(source.GetToken().Position.Line, 1)
}

func (r *yamlReader) value(source ast.Node, depth int) (*node, Errors) {
	n := &node{line: lineOf(source)}
	switch source := source.(type) {
	case *ast.AnchorNode:
		anchored, errs := r.value(source.Value, depth)
		r.anchors[source.Name.GetToken().Value] = anchored
		return anchored, errs
	case *ast.AliasNode:
		return r.alias(source, depth)
	case *ast.TagNode:
		return r.tagged(source, depth)
	case *ast.MappingNode:
		return r.object(source, depth)
	case *ast.SequenceNode:
		return r.list(source, depth)
	case *ast.StringNode:
		n.kind, n.text = kindString, source.Value
	case *ast.LiteralNode:
		n.kind, n.text = kindString, source.Value.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode:
		n.kind, n.text = kindNumber, source.GetToken().Value
	case *ast.BoolNode:
		n.kind, n.text = kindBool, source.GetToken().Value
	case *ast.NullNode:
	default:
		return nil, refusal(n.line, "invalid YAML: %s cannot stand here", quote(source.GetToken().Value))
	}
	return n, r.budget.spend(n, depth)
}

func (r *yamlReader) list(source *ast.SequenceNode, depth int) (*node, Errors) {
	n := &node{kind: kindList, line: lineOf(source)}
	if errs := r.budget.spend(n, depth); errs != nil {
		return nil, errs
	}
	for _, entry := range source.Values {
		item, errs := r.value(entry, depth+1)
		if errs != nil {
			return nil, errs
		}
		n.items = append(n.items, item)
	}
	return n, nil
}

func (r *yamlReader) object(source *ast.MappingNode, depth int) (*node, Errors) {
	n := &node{kind: kindObject, line: lineOf(source)}
	if errs := r.budget.spend(n, depth); errs != nil {
		return nil, errs
	}
	var merged []*node
	for _, entry := range source.Values {
		key, line := entry.Key.GetToken().Value, lineOf(entry.Key)
		switch entry.Key.(type) {
		case *ast.AnchorNode, *ast.AliasNode, *ast.TagNode, *ast.LiteralNode:
			return nil, refusal(line, "a key must be plain or quoted text; put it in quotes if it starts with %s", quote(key))
		}
		if errs := r.budget.spendKey(key, line); errs != nil {
			return nil, errs
		}
		value, errs := r.value(entry.Value, depth+1)
		switch {
		case errs != nil:
			return nil, errs
		case !entry.Key.IsMergeKey():
			n.members = append(n.members, member{key: key, line: line, value: value})
		case value.kind == kindList:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	return n, merge(n, merged)
}

// merge gives an object the members that its "<<" brings in. Its own win, and then the earliest.
func merge(object *node, sources []*node) Errors {
	if len(sources) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, m := range object.members {
		taken[m.key] = true
	}
	for _, source := range sources {
		if source.kind != kindObject {
			return refusal(source.line, "<< merges objects, not %s", source.describe())
		}
		for _, m := range source.members {
			if !taken[m.key] {
				object.members = append(object.members, m)
			}
		}
		for _, m := range source.members {
			taken[m.key] = true
		}
	}
	return nil
}

func (r *yamlReader) alias(source *ast.AliasNode, depth int) (*node, Errors) {
	name, line := source.Value.GetToken().Value, lineOf(source)
	anchored, ok := r.anchors[name]
	if !ok {
		return nil, refusal(line, "YAML takes a leading * for an alias, and no anchor has this name; for a wildcard or other text, use quotes: %s", quote("*"+name))
	}
	if errs := r.spendAgain(anchored, depth); errs != nil {
		errs[0].Line = line
		return nil, errs
	}
	used := *anchored
	used.line = line
	return &used, nil
}

func (r *yamlReader) spendAgain(n *node, depth int) Errors {
	if errs := r.budget.spend(n, depth); errs != nil {
		return errs
	}
	for _, item := range n.items {
		if errs := r.spendAgain(item, depth+1); errs != nil {
			return errs
		}
	}
	for _, m := range n.members {
		if errs := r.budget.spendKey(m.key, m.line); errs != nil {
			return errs
		}
		if errs := r.spendAgain(m.value, depth+1); errs != nil {
			return errs
		}
	}
	return nil
}

func (r *yamlReader) tagged(source *ast.TagNode, depth int) (*node, Errors) {
	if source.Start.Value != "!!str" || source.Value == nil {
		return nil, refusal(lineOf(source), "the YAML tag %s is not supported; if it is text, put it in quotes", quote(source.Start.Value))
	}
	n, errs := r.value(source.Value, depth)
	if errs == nil && (n.kind == kindNumber || n.kind == kindBool) {
		n.kind = kindString
	}
	return n, errs
}
