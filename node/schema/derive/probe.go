package derive

import (
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"lintel/cache/tenant"
)

// spot is a place in a document. What may stand there is learnt from what the parser says of a
// value that may not, so no choice or range is written down twice.
type spot struct {
	path string
	// before and after are the JSON around the value.
	before, after string
}

func (s spot) field(name string) spot {
	return spot{strings.TrimPrefix(s.path+"."+name, "."), s.before + `{"` + name + `": `, "}" + s.after}
}

func (s spot) item() spot { return spot{s.path + "[0]", s.before + "[", "]" + s.after} }

// objection returns the groups of a pattern in the parser's objection to a value here, or nil.
func (s spot) objection(value, pattern string) []string {
	_, err := tenant.Parse([]byte(s.before + value + s.after))
	faults, _ := errors.AsType[tenant.Errors](err)
	for _, fault := range faults {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(fault.Message); match != nil && fault.Path == s.path {
			return match[1:]
		}
	}
	return nil
}

func (s spot) text() *schema {
	const nonsense = `"?????????"`
	if words := s.objection(nonsense, `it must be one of (.+)$`); words != nil {
		return oneOfWords(strings.Split(words[0], ", ")...)
	}
	if name := s.objection(nonsense, `name: (use 1 to (\d+) of ((?:A-Z, )?a-z, 0-9), "-", "_" and "\.", starting with .*)`); name != nil {
		first := strings.ReplaceAll(name[2], ", ", "")
		longest, _ := strconv.Atoi(name[1]) // it is digits
		return &schema{Type: "string", Pattern: "^[" + first + "][" + first + "_.-]{0," + strconv.Itoa(longest-1) + "}$", PatternError: "For a name, " + name[0] + "."}
	}
	return typed("string")
}

func (s spot) number() *schema {
	number := typed("integer")
	if bounds := s.objection("-1", `it must be from (\d+) to (\d+)$`); bounds != nil {
		least, _ := strconv.Atoi(bounds[0]) // they are digits
		most, _ := strconv.Atoi(bounds[1])
		number.Minimum, number.Maximum = &least, &most
	}
	if choices := s.objection("-1", `it must be ([\d, ]+) or (\d+)$`); choices != nil {
		for _, choice := range append(strings.Split(choices[0], ", "), choices[1]) {
			number.Enum = append(number.Enum, literal(choice))
		}
	}
	return number
}

// span gives the range of a number, a duration or a size, for people.
func (s spot) span(t reflect.Type) (least, most string, bounded bool) {
	outside := map[reflect.Type]string{reflect.TypeFor[int](): "-1", reflect.TypeFor[tenant.Duration](): `"-1s"`, reflect.TypeFor[tenant.Size](): `"0B"`}[t]
	if bounds := s.objection(outside, `it must be from (\S+) to (\S+)$`); bounds != nil {
		return bounds[0], bounds[1], true
	}
	return "", "", false
}

func (s spot) leastItems() int {
	if s.objection("[]", `^(is empty)`) != nil {
		return 1
	}
	return 0
}
