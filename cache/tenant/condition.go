package tenant

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lintel/cache/tenant/expr"
)

// Text is a string that may be written without quotes even if it looks like a number or a boolean.
type Text string

// Condition tests one field of a request or its response. It holds if any of its values matches.
type Condition struct {
	// Field is the part of the request, or of its response, that is tested.
	Field string `json:"field" tenant:"required"`
	// Name says which header, cookie, argument or GeoIP database.
	Name string `json:"name,omitempty"`
	// Op is how it is compared with the values.
	Op string `json:"op" tenant:"required"`
	// Values are what it is compared with, of which any may match. The op exists takes none.
	Values []Text `json:"values,omitempty"`
	// Negate has the condition hold if no value matches.
	Negate bool `json:"negate,omitempty"`
	// Transforms are done to the field before it is compared, in their order.
	Transforms []string `json:"transforms,omitempty"`

	regexSize int
	groups    int      // the most that one of its expressions captures
	names     []string // of those groups
}

// word is oneOf, with a guess at what was meant.
func word(words []string) speller {
	return func(written string) (string, error) {
		canonical, err := oneOf(words...)(written)
		if meant := nearest(written, words); err != nil && meant != "" {
			err = fmt.Errorf("is %s; did you mean %q?", quote(written), meant)
		}
		return canonical, err
	}
}

func (c *Condition) check(r *report, at *place) {
	c.Field = respellAt(r, at.field("field"), c.Field, word(expr.Fields[:expr.RequestID]))
	c.Op = respellAt(r, at.field("op"), c.Op, word(expr.Ops))
	respellList(r, at.field("transforms"), c.Transforms, maxTransforms, word(expr.Transforms))
	field, fieldKnown := expr.Fields.Find(c.Field)
	op, opKnown := expr.Ops.Find(c.Op)
	if !fieldKnown || !opKnown {
		return
	}
	if err := checkFieldName(field, c.Name); err != nil {
		r.fault(at.field("name"), "%v", err)
	}
	if (op == expr.CIDR || op == expr.InList) && field != expr.ClientIP && field != expr.SocketIP && field != expr.Header {
		r.fault(at.field("op"), "is for an address, which %s is not; use client_ip, socket_ip or header", c.Field)
	}
	c.useDatasets(r, at, field, op)
	switch values := at.field("values"); {
	case op == expr.Exists && c.Values != nil:
		r.fault(values, "is not for exists; remove it, or use equals")
	case op == expr.Exists:
	case c.Values == nil:
		r.fault(values, "is required, unless the op is exists")
	default:
		checkCount(r, values, len(c.Values), maxConditionValues)
		for i, value := range c.Values {
			if err := c.checkValue(field, op, string(value)); err != nil {
				r.fault(values.item(i), "%s %v", quote(string(value)), err)
			}
		}
	}
}

func checkFieldName(field expr.Field, name string) error {
	isHeader := field == expr.Header || field == expr.ResponseHeader
	switch {
	case field.Named() && name == "":
		return fmt.Errorf("is required, to say which %s", expr.Fields[field])
	case (field == expr.Country || field == expr.Listed) && name != "":
		return CheckNameIn(Datasets, name)
	case !field.Named() && name != "":
		return fmt.Errorf("is not for %s, of which there is only one; remove it", expr.Fields[field])
	case len(name) > maxKeyLength:
		return fmt.Errorf("has %d bytes; the limit is %d", len(name), maxKeyLength)
	case isHeader && !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf(`%s is not the name of a header; use letters, digits and "-", without a colon`, quote(name))
	case isHeader && isHopByHop(name):
		return fmt.Errorf("%s concerns one connection, and rules never see it", quote(name))
	}
	return nil
}

func (c *Condition) checkValue(field expr.Field, op expr.Op, value string) (err error) {
	if len(value) > maxOperandLength {
		return fmt.Errorf("has %d bytes; the limit is %d", len(value), maxOperandLength)
	}
	switch op {
	case expr.Regex:
		var pattern expr.Pattern
		pattern, err = expr.ParsePattern(value)
		if c.regexSize += pattern.Size; !c.Negate {
			c.groups, c.names = max(c.groups, len(pattern.Groups)), append(c.names, pattern.Groups...)
		}
	case expr.Length:
		_, err = expr.ParseSpan(value)
	case expr.CIDR:
		_, err = expr.ParseNetwork(value)
	case expr.InList:
		err = checkListName(value)
	case expr.Equals, expr.Prefix:
		err = checkPossible(field, op, value)
	}
	return err
}

// checkPossible refuses a value that the field can never have, since a rule that never matches says nothing of it.
func checkPossible(field expr.Field, op expr.Op, value string) error {
	choices := map[expr.Field][]string{
		expr.Scheme: {"http", "https"}, expr.HTTPVersion: {"1.0", "1.1", "2"}, expr.TLSVersion: {"1.2", "1.3"},
		expr.Device: {"desktop", "mobile", "tablet"},
	}[field]
	switch {
	case op == expr.Equals && choices != nil && !slices.Contains(choices, strings.ToLower(value)):
		return fmt.Errorf("never matches; it must be one of %s", strings.Join(choices, ", "))
	case field == expr.Country && op == expr.Equals:
		return checkCountry(value)
	case field == expr.Path && !strings.HasPrefix(value, "/") && (value != "*" || op != expr.Equals):
		return errors.New("never matches, because a path starts with a slash")
	case field == expr.Path && len(value) > 1 && strings.HasSuffix(value, "*"):
		return errors.New(`has a "*", which only the op wildcard reads as a pattern; use that, or prefix without the "*"`)
	case field == expr.FileExtension && strings.Contains(value, "."):
		return errors.New("never matches, because an extension is what follows the last dot")
	case (field == expr.Status || field == expr.Port) && !isDigits(value):
		return errors.New(`never matches, because it is not a number; for a class of statuses, use prefix with "5"`)
	case (field == expr.ClientIP || field == expr.SocketIP) && strings.Contains(value, "/"):
		return errors.New("is a network; use the op cidr")
	}
	return nil
}

func (c *Condition) ofResponse() bool {
	field, _ := expr.Fields.Find(c.Field)
	return field.OfResponse()
}

func isHopByHop(name string) bool {
	return slices.Contains([]string{
		"connection", "transfer-encoding", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate", "http2-settings",
	}, strings.ToLower(name))
}
