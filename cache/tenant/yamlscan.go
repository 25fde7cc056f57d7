package tenant

import (
	"errors"
	"io"
	"strings"

	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"
)

// maxTokens leaves room for the punctuation and comments around maxNodes keys and values.
const maxTokens = 4 * maxNodes

// scanYAML splits text into tokens, and stops as soon as they are sure to break a limit. It has to
// come first: the parser recurses without bound, copies the keys above a value into that value, and
// takes time quadratic in the size of a mapping.
func scanYAML(text string) (token.Tokens, Errors) {
	var (
		s      scanner.Scanner
		guard  tokenGuard
		tokens token.Tokens
	)
	s.Init(text)
	for {
		// Any other error also comes as an invalid token, which the parser reports.
		scanned, err := s.Scan()
		if errors.Is(err, io.EOF) {
			return tokens, nil
		}
		for _, t := range scanned {
			tokens.Add(t)
			if errs := guard.admit(t); errs != nil {
				return nil, errs
			}
		}
		if err != nil {
			return tokens, nil //nolint:nilerr // the invalid token stands for it
		}
	}
}

// tokenGuard estimates a tree's shape from its tokens. The exact limits are the budget's.
type tokenGuard struct {
	tokens, nodes int
	// open holds the column of each key and dash that encloses the current token, and
	// bracketColumn for each bracket.
	open []int
	last *token.Token // the latest that is no comment
}

const bracketColumn = -1

func (g *tokenGuard) admit(t *token.Token) Errors {
	line := t.Position.Line
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		g.open = append(g.open, bracketColumn)
	case token.SequenceEndType, token.MappingEndType:
		g.closeFrom(0)
		g.open = g.open[:max(len(g.open)-1, 0)]
	case token.CollectEntryType:
		g.closeFrom(0)
	case token.SequenceEntryType:
		g.nodes++
		g.enter(t)
	case token.MappingKeyType:
		return refusal(line, `YAML's explicit keys ("? key") are not supported; write "key: value"`)
	case token.MappingValueType:
		g.nodes += 2
		if g.last != nil {
			if len(g.last.Value) > maxKeyLength {
				return keyTooLong(line)
			}
			g.enter(g.last)
		}
	case token.StringType:
		if g.last != nil && (g.last.Type == token.LiteralType || g.last.Type == token.FoldedType) {
			break // a block of text may start with anything
		}
		if startsWithCurlyQuote(t.Value) {
			return refusal(line, curlyQuoteMessage)
		}
		if strings.HasPrefix(t.Value, "\u00a0") {
			return refusal(line, "this line has no-break spaces (U+00A0), as text copied from a web page often does; replace them with plain spaces")
		}
	}
	if t.Type != token.CommentType {
		g.last = t
	}

	g.tokens++
	switch {
	case len(g.open) > 2*maxDepth: // an object in braces counts twice: the brace and the key
		return tooDeep(line)
	case g.nodes > maxNodes || g.tokens > maxTokens:
		return tooManyNodes(line)
	}
	return nil
}

func (g *tokenGuard) enter(t *token.Token) {
	column := max(t.Position.Column, 0)
	g.closeFrom(column)
	g.open = append(g.open, column)
}

// closeFrom ends the keys and dashes at column or to its right, back to the nearest bracket.
func (g *tokenGuard) closeFrom(column int) {
	for len(g.open) > 0 && g.open[len(g.open)-1] >= column {
		g.open = g.open[:len(g.open)-1]
	}
}
