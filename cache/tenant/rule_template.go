package tenant

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lintel/cache/tenant/expr"
)

// scope is what the templates of one action may read.
type scope struct {
	groups   int // that the rule's expressions capture
	names    []string
	unsure   bool // a condition could not be read
	response bool
}

func (a *Action) checkTemplates(r *report, at *place, s scope) {
	check := func(at *place, text string, limit int, checkShape func(string) error) {
		if err := s.checkTemplate(text, limit, checkShape); err != nil {
			r.fault(at, "%v", err)
		} else {
			r.useVariables(at, text)
		}
	}
	checkURL := func(at *place, path string, query *string) {
		check(at.field("path"), path, maxTemplateLength, checkPathShape)
		if query != nil {
			check(at.field("query"), *query, maxTemplateLength, checkQueryShape)
		}
	}
	if h := a.RequestHeader; h != nil && h.Value != nil {
		check(at.field("request_header").field("value"), string(*h.Value), maxTemplateLength, checkHeaderShape)
	}
	if d := a.Redirect; d != nil {
		at := at.field("redirect")
		checkURL(at, d.Path, d.Query)
		check(at.field("host"), d.Host, maxOperandLength, checkHostShape)
		check(at.field("fragment"), d.Fragment, maxTemplateLength, checkQueryShape)
	}
	if w := a.Rewrite; w != nil {
		checkURL(at.field("rewrite"), w.Path, w.Query)
	}
	if answer := a.Respond; answer != nil {
		at := at.field("respond")
		check(at.field("body"), string(answer.Body), maxAnswerLength, func(string) error { return nil })
		for _, name := range answer.HeaderNames() {
			check(at.field("headers").field(name), string(answer.Headers[name]), maxTemplateLength, checkHeaderShape)
		}
	}
	if h := a.ResponseHeader; h != nil && h.Value != nil {
		s.response = true
		check(at.field("response_header").field("value"), string(*h.Value), maxTemplateLength, checkHeaderShape)
	}
}

// checkTemplate gives checkShape the text with a plain word in place of each variable.
func (s scope) checkTemplate(text string, limit int, checkShape func(string) error) error {
	if text == "" {
		return nil
	}
	if len(text) > limit {
		return fmt.Errorf("has %d bytes; the limit is %d", len(text), limit)
	}
	parts, err := expr.ParseTemplate(text)
	if unknown, ok := errors.AsType[*expr.UnknownError](err); ok {
		variables := slices.Concat(expr.Fields[:expr.Body], expr.Fields[expr.Body+1:])
		return fmt.Errorf("%w (for the text itself, double its braces); %s", err, choicesAmong(unknown.Word, variables, ""))
	} else if err != nil {
		return err
	}
	var shape strings.Builder
	for i, part := range parts {
		if part.Text != "" {
			shape.WriteString(part.Text)
			continue
		}
		if err := s.checkVariable(part); err != nil {
			return err
		}
		if i == 0 && (part.Field == expr.Path || part.Field == expr.Capture) {
			shape.WriteString(mayBeRooted)
		}
		shape.WriteString("VAR")
	}
	return checkShape(shape.String())
}

// mayBeRooted begins the shape of a template whose first variable may bring its own slash.
const mayBeRooted = "PATH-"

func (s scope) checkVariable(v expr.Part) error {
	switch {
	case v.Field.OfResponse() && !s.response:
		return fmt.Errorf("reads %s, which only a response_header action can know", expr.Fields[v.Field])
	case v.Field == expr.Segment, v.Field == expr.Capture && s.unsure:
	case v.Field != expr.Capture:
		if err := checkFieldName(v.Field, v.Name); err != nil {
			return fmt.Errorf("in a variable, the name %w", err)
		}
	case v.Index > s.groups:
		return fmt.Errorf("there is no capture {%d}: the rule's regex conditions that are not negated have %d groups in (parentheses)", v.Index, s.groups)
	case v.Index == 0 && !slices.Contains(s.names, v.Name):
		return fmt.Errorf("there is no capture %s; name a group of one of the rule's regex conditions, as in (?P<name>...)", quote(v.Name))
	}
	return nil
}

func checkHeaderShape(shape string) error {
	if !httpguts.ValidHeaderFieldValue(shape) {
		return errors.New(`has a line break or a control character, which a header cannot carry; in YAML, fold a long value with ">-"`)
	}
	return nil
}

func checkPathShape(shape string) error {
	if rest, ok := strings.CutPrefix(shape, mayBeRooted); ok {
		shape = "/" + rest
	}
	switch {
	case strings.HasPrefix(shape, "//") || strings.Contains(shape, "://"):
		return errors.New("must be a path, not a URL; a redirect has the fields scheme and host for the rest")
	case strings.ContainsAny(shape, "?#"):
		return errors.New(`has a "?" or a "#"; put what follows in query, or in a redirect's fragment`)
	}
	return checkPath(shape)
}

func checkQueryShape(shape string) error {
	if shape[0] == '?' || shape[0] == '#' {
		return fmt.Errorf("starts with %q, which is added anyway; remove it", shape[:1])
	}
	if checkTarget("/"+shape) != nil {
		return errors.New(`has a space, a "#", a backslash, a control character or a stray "%"; write it as an escape, such as %20`)
	}
	return nil
}

func checkHostShape(shape string) error {
	host := shape
	if i := strings.LastIndexByte(shape, ':'); i >= 0 && (isDigits(shape[i+1:]) || shape[i+1:] == "VAR") {
		host = shape[:i]
	}
	if _, err := canonicalHost(host); err != nil || strings.ContainsFunc(host, func(r rune) bool { return r == '*' || r <= ' ' || r > '~' }) {
		return errors.New(`must be a host in ASCII, with a port if need be, such as "www.example.com"; the scheme and the path have fields of their own`)
	}
	return nil
}
