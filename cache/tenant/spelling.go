package tenant

import (
	"fmt"
	"slices"
	"strings"
)

// speller gives a text its canonical spelling, or says why it has none.
type speller func(written string) (string, error)

// respell checks a field that may be left out or empty, and returns its canonical spelling.
func respell(r *report, at *place, field, written string, spell speller) string {
	if written == "" {
		return ""
	}
	return respellAt(r, at.field(field), written, spell)
}

// respellList checks a list that may be left out, in place.
func respellList(r *report, at *place, list []string, limit int, spell speller) {
	if list == nil {
		return
	}
	checkCount(r, at, len(list), limit)
	for i, written := range list {
		list[i] = respellAt(r, at.item(i), written, spell)
	}
}

func respellAt(r *report, at *place, written string, spell speller) string {
	canonical, err := spell(strings.TrimSpace(written))
	if err != nil {
		r.reject(at, "%v", err)
		return ""
	}
	return canonical
}

// oneOf takes any of some lower-case words, in any case.
func oneOf(words ...string) speller {
	return func(written string) (string, error) {
		if word := strings.ToLower(written); slices.Contains(words, word) {
			return word, nil
		}
		return "", fmt.Errorf("is %s; it must be one of %s", quote(written), strings.Join(words, ", "))
	}
}

func withoutRepeats(list []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func setOf(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}
