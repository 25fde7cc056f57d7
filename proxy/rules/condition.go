package rules

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"net/textproto"
	"regexp"
	"slices"

	"lintel/cache/fb"
	"lintel/cache/tenant/expr"
	"lintel/cache/tenant/urlpath"
)

// Test is some conditions, all of which must hold.
type Test struct {
	early, late []condition // those of the request, and of the response
	captures    int
}

type condition struct {
	selector
	op         expr.Op
	negate     bool
	transforms []expr.Transform
	// weight is the most steps that a byte of the field takes.
	weight int

	// The op reads one of these.
	texts     [][]byte
	wildcards [][][]byte // the pieces between the stars
	patterns  []*regexp.Regexp
	spans     []expr.Span
	networks  []netip.Prefix
	lists     []string // the whole names of datasets

	// Its groups are kept from firstCapture on, among those of its Test. There are none if nothing reads them.
	firstCapture, captures int
	kind                   kind
}

// CompileTest takes the accessors of a list of conditions. Captures cost an allocation, so they are kept only on demand.
func CompileTest(count int, at func(*fb.Condition, int) bool, keepCaptures bool) (Test, error) {
	var (
		t      Test
		source fb.Condition
	)
	for i := range count {
		at(&source, i)
		c, err := compileCondition(&source)
		if err != nil {
			return t, fmt.Errorf("condition %d: %w", i, err)
		}
		for _, pattern := range c.patterns {
			if keepCaptures && !c.negate {
				c.captures = max(c.captures, pattern.NumSubexp())
			}
		}
		c.firstCapture, t.captures = t.captures, t.captures+c.captures
		if c.field.OfResponse() {
			t.late = append(t.late, c)
		} else {
			t.early = append(t.early, c)
		}
	}
	// A body is waited for only if all else holds.
	slices.SortStableFunc(t.early, func(a, b condition) int { return cmp.Compare(a.wait(), b.wait()) })
	return t, nil
}

func (s *selector) wait() int {
	if s.field == expr.Body || s.field == expr.FormArg {
		return 1
	}
	return 0
}

func newSelector(field expr.Field, name string, index int) selector {
	switch field {
	case expr.Header, expr.ResponseHeader:
		name = textproto.CanonicalMIMEHeaderKey(name)
	case expr.Country, expr.Listed:
		name = datasetFolder + cmp.Or(name, expr.DefaultGeoIP)
	}
	return selector{field, name, index}
}

func compileCondition(source *fb.Condition) (condition, error) {
	field, fieldKnown := expr.Fields.Find(string(source.Field()))
	op, opKnown := expr.Ops.Find(string(source.Op()))
	c := condition{selector: newSelector(field, string(source.Name()), 0), op: op, negate: source.Negate(), kind: kindOf(field)}
	if !fieldKnown || !opKnown {
		return c, fmt.Errorf("the field %q or the op %q is unknown", source.Field(), source.Op())
	}
	for i := range source.TransformsLength() {
		transform, known := expr.Transforms.Find(string(source.Transforms(i)))
		if !known {
			return c, fmt.Errorf("the transform %q is unknown", source.Transforms(i))
		}
		if c.transforms = append(c.transforms, transform); transform == expr.URLDecode {
			c.kind = c.kind.decoded()
		}
	}
	c.weight = 1 + len(c.transforms)
	for i := range source.ValuesLength() {
		if err := c.addValue(string(source.Values(i))); err != nil {
			return c, fmt.Errorf("value %d %w", i, err)
		}
	}
	return c, nil
}

func (c *condition) addValue(value string) error {
	switch c.op {
	case expr.Regex:
		described, err := expr.ParsePattern(value)
		if err != nil {
			return err
		}
		pattern, err := regexp.Compile(value)
		c.patterns, c.weight = append(c.patterns, pattern), c.weight+described.Size
		return err
	case expr.Length:
		span, err := expr.ParseSpan(value)
		c.spans = append(c.spans, span)
		return err
	case expr.CIDR:
		network, err := expr.ParseNetwork(value)
		c.networks = append(c.networks, network)
		return err
	case expr.InList:
		c.lists = append(c.lists, datasetFolder+value)
	case expr.Wildcard:
		c.wildcards, c.weight = append(c.wildcards, bytes.Split(c.respell(value), []byte("*"))), c.weight+1
	case expr.Contains:
		c.texts, c.weight = append(c.texts, c.respell(value)), c.weight+1
	default:
		c.texts = append(c.texts, c.respell(value))
	}
	return nil
}

// respell writes a value as the field will be when they are compared.
func (c *condition) respell(written string) []byte {
	value := []byte(written)
	switch c.field {
	case expr.Method, expr.Country:
		value = bytes.ToUpper(value)
	case expr.Host, expr.Scheme, expr.Device, expr.ClientIP, expr.SocketIP:
		value = bytes.ToLower(value)
	}
	if c.kind == pathText {
		value = urlpath.Normalize(nil, bytes.ReplaceAll(value, []byte(" "), []byte("%20")), math.MaxInt)
	}
	for _, transform := range c.transforms {
		if transform == expr.Lowercase || transform == expr.Uppercase {
			value = appendInCase(nil, value, transform)
		}
	}
	return value
}
