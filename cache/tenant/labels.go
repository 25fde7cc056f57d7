package tenant

import (
	"strings"
	"unicode"
)

func checkLabels(r *report, at *place, labels map[string]string) {
	if len(labels) == 0 {
		return
	}
	checkCount(r, at, len(labels), maxLabels)
	checked := map[string]bool{}
	for _, m := range at.node.members {
		if checked[m.key] {
			continue
		}
		checked[m.key] = true
		switch value := labels[m.key]; {
		case m.key == "" || strings.ContainsFunc(m.key, foreignToLabelName):
			r.fault(at.member(m), `%s is not a label name: use letters, digits, "-", "_", "." and "/"`, quote(m.key))
		case len(value) > maxLabelValueLength:
			r.fault(at.member(m), "has %d bytes; the limit is %d", len(value), maxLabelValueLength)
		case strings.ContainsFunc(value, unicode.IsControl):
			r.fault(at.member(m), "%s has a line break or another control character", quote(value))
		}
	}
}

func foreignToLabelName(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("-_./", r)
}
