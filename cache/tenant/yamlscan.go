package tenant

import (
	"strings"

	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"
)

// maxTokens leaves room for the punctuation and comments around maxNodes keys and values.
const maxTokens = 4 * maxNodes

// scanYAML splits text into tokens, and refuses those that are sure to break a limit. That cannot
// wait for the tree: the parser recurses without bound, copies the keys above a value into that
// value, and takes time quadratic in the size of a mapping.
//
// The scanner is itself quadratic on a few odd texts, such as thousands of blank lines that end a
// block of text. Those are left to the taster's limit on CPU time.
func scanYAML(text string) (token.Tokens, Errors) {
	var s scanner.Scanner
	s.Init(text)
	// One call scans to the end or to the first fault. That comes as an invalid token too, which
	// the parser reports.
	scanned, _ := s.Scan()

	var (
		guard  tokenGuard
		tokens token.Tokens
	)
	for len(scanned) > 0 {
		t := scanned[0]
		scanned = scanned[1:]
		for guard.inFlowList() && isSplitAtColon(t, scanned) {
			t = token.String(t.Value+":"+scanned[1].Value, t.Origin+":"+scanned[1].Origin, t.Position)
			scanned = scanned[2:]
		}
		if errs := guard.admit(t); errs != nil {
			return nil, errs
		}
		tokens.Add(t)
	}
	return tokens, nil
}

// isSplitAtColon finds a mistake of the scanner's: inside braces it takes any colon for a key's, so
// that {origins: [http://app:9000]} would hold the object {"http://app": 9000}.
func isSplitAtColon(t *token.Token, rest token.Tokens) bool {
	return len(rest) >= 2 && isPlain(t) && rest[0].Type == token.MappingValueType && isPlain(rest[1]) &&
		rest[0].Origin == ":" && strings.HasSuffix(t.Origin, t.Value) && strings.HasPrefix(rest[1].Origin, rest[1].Value)
}

// isPlain reports whether t is a scalar without quotes.
func isPlain(t *token.Token) bool {
	return t.Indicator == token.NotIndicator && t.Type != token.InvalidType && t.Value != ""
}

// tokenGuard estimates a tree's shape from its tokens. The exact limits are the budget's.
type tokenGuard struct {
	tokens, nodes int
	// open holds what encloses the current token: the column of each key and dash, and the brackets.
	open []int
	last *token.Token // the latest that is no comment
}

// Brackets lie to the left of every column, so that no key or dash ends one.
const (
	openList   = -1
	openObject = -2
)

func (g *tokenGuard) inFlowList() bool {
	return len(g.open) > 0 && g.open[len(g.open)-1] == openList
}

func (g *tokenGuard) admit(t *token.Token) Errors {
	line := max(t.Position.Line, 1)
	switch t.Type {
	case token.SequenceStartType:
		g.open = append(g.open, openList)
	case token.MappingStartType:
		g.open = append(g.open, openObject)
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
	}
	inBlockText := g.last != nil && (g.last.Type == token.LiteralType || g.last.Type == token.FoldedType)
	if isPlain(t) && !inBlockText {
		if errs := checkPlain(t); errs != nil {
			return errs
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

// checkPlain refuses unquoted text that would be read as something that its writer cannot see.
func checkPlain(t *token.Token) Errors {
	switch line := max(t.Position.Line, 1); {
	case startsWithCurlyQuote(t.Value):
		return refusal(line, curlyQuoteMessage)
	case strings.HasPrefix(t.Value, "\u00a0") || strings.Contains(t.Value, ":\u00a0") || strings.HasPrefix(t.Value, "-\u00a0"):
		return refusal(line, "this line has no-break spaces (U+00A0), as text copied from a web page often does; replace them with plain spaces")
	case strings.Contains(strings.TrimSpace(t.Origin), "\t"): // the scanner drops it, joining two words
		return refusal(line, "the value that starts here has a tab in it, or runs on to a line indented with one; use spaces")
	}
	return nil
}
