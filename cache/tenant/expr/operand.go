package expr

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp/syntax"
	"strconv"
	"strings"
)

// MaxRegexSize is the most instructions that a regular expression may compile to.
const MaxRegexSize = 1000

// Pattern describes a regular expression.
type Pattern struct {
	// Size is its number of instructions. Matching takes at most so many steps for each byte.
	Size int
	// Groups has the name of each group, or "".
	Groups []string
}

// ParsePattern checks a regular expression, in the syntax of RE2.
func ParsePattern(text string) (Pattern, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if cause, ok := errors.AsType[*syntax.Error](err); ok {
		hint := ""
		if cause.Code == syntax.ErrInvalidPerlOp || cause.Code == syntax.ErrInvalidEscape || cause.Code == syntax.ErrInvalidNamedCapture {
			hint = "; the syntax is RE2's, which has no look-around or back-references: use another condition, with negate"
		}
		return Pattern{}, fmt.Errorf("is not a regular expression: %s at %.40q%s", cause.Code, cause.Expr, hint)
	} else if err != nil {
		return Pattern{}, err
	}
	// Counted on the tree, since to compile a large repetition would itself be costly.
	size := sizeOf(tree)
	if size > MaxRegexSize {
		return Pattern{}, fmt.Errorf("takes more than %d instructions; write + or * for a counted repetition, or split it into several values", MaxRegexSize)
	}
	return Pattern{Size: size, Groups: tree.CapNames()[1:]}, nil
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		size = len(tree.Rune)
	case syntax.OpCharClass:
		size += len(tree.Rune) / 64 // a class such as \pL has a table of its own
	case syntax.OpCapture:
		size++
	case syntax.OpAlternate:
		size += len(tree.Sub)
	case syntax.OpRepeat:
		copies := max(tree.Min, tree.Max, 1)
		size = (size-1)*copies + copies - tree.Min + 1 // each optional copy needs a branch
	}
	return min(size, MaxRegexSize+1)
}

// Span is the lengths from Least to Most.
type Span struct{ Least, Most int }

// ParseSpan reads "8", ">8", ">=8", "<8", "<=8" or "8-16".
func ParseSpan(text string) (Span, error) {
	digits := strings.TrimLeft(text, "<>=")
	sign := text[:len(text)-len(digits)]
	first, second, ranged := strings.Cut(digits, "-")
	if !ranged {
		second = first
	}
	a, errA := strconv.ParseUint(strings.TrimSpace(first), 10, 30)
	b, errB := strconv.ParseUint(strings.TrimSpace(second), 10, 30)
	span, known := map[string]Span{
		"": {int(a), int(b)}, ">": {int(a) + 1, math.MaxInt}, ">=": {int(a), math.MaxInt}, "<": {0, int(a) - 1}, "<=": {0, int(a)},
	}[sign]
	if errA != nil || errB != nil || !known || ranged && sign != "" || span.Least > span.Most {
		return Span{}, errors.New(`is not a length; write it as "8", ">8", ">=8", "<8", "<=8" or "8-16"`)
	}
	return span, nil
}

// ParseNetwork reads a CIDR, or one address.
func ParseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return network, errors.New(`is not a network; write it as "192.0.2.0/24", "2001:db8::/32" or one address`)
	}
	return network.Masked(), nil
}
