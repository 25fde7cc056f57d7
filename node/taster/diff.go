package taster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxDifferences = 100
	// maxShownValue has room for a chain of certificates.
	maxShownValue = 8 << 10
)

// Difference is a field that changes. From is null if it is new, and To if it goes.
type Difference struct {
	// Path is the field's, such as origins[1].weight.
	Path string `json:"path"`
	// From is its old value, or null if it is new.
	From json.RawMessage `json:"from"`
	// To is its new value, or null if it goes.
	To json.RawMessage `json:"to"`
	// SecretChanged says that the field is a secret, so that both sides show the mask.
	SecretChanged bool `json:"secret_changed,omitempty"`
}

// value is a part of a document, with its secrets and without. The one is compared, and only the
// other is ever shown. Both are nil if the part is absent.
type value struct{ open, shown json.RawMessage }

func (v value) begins(bracket byte) bool { return len(v.open) > 0 && v.open[0] == bracket }
func (v value) equal(other value) bool   { return bytes.Equal(v.open, other.open) }

// parts splits an object or a list that json.Marshal wrote, which cannot fail.
func parts[T any](v value) (open, shown T) {
	_, _ = json.Unmarshal(v.open, &open), json.Unmarshal(v.shown, &shown)
	return open, shown
}

func (v value) fields() map[string]value {
	open, shown := parts[map[string]json.RawMessage](v)
	fields := make(map[string]value, len(open))
	for name := range open {
		fields[name] = value{open[name], shown[name]}
	}
	return fields
}

func (v value) items() []value {
	open, shown := parts[[]json.RawMessage](v)
	items := make([]value, len(shown))
	for i := range items {
		items[i] = value{open[i], shown[i]}
	}
	return items
}

func (v value) brief() json.RawMessage {
	if len(v.shown) > maxShownValue {
		return fmt.Appendf(nil, `"(%d bytes)"`, len(v.shown))
	}
	return v.shown
}

func (c *Contrast) diff(path string, from, to value) {
	switch {
	case from.equal(to):
	case from.begins('{') && to.begins('{'):
		c.diffFields(path, from.fields(), to.fields())
	case from.begins('[') && to.begins('['):
		c.diffItems(path, from.items(), to.items())
	default:
		if c.Differences++; len(c.Diff) < maxDifferences {
			c.Diff = append(c.Diff, Difference{Path: path, From: from.brief(), To: to.brief(), SecretChanged: bytes.Equal(from.shown, to.shown)})
		}
	}
}

func (c *Contrast) diffFields(path string, from, to map[string]value) {
	both := maps.Clone(from)
	maps.Copy(both, to)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		inner := strings.TrimPrefix(path+"."+name, ".")
		if strings.Contains(name, ".") {
			inner = fmt.Sprintf("%s[%q]", path, name)
		}
		c.diff(inner, from[name], to[name])
	}
}

// diffItems passes over the items that both lists have, so that one which is put in or taken out
// does not make all after it differ. An index is the new list's, unless the item goes.
func (c *Contrast) diffItems(path string, from, to []value) {
	gone, come := unmatched(from, to), unmatched(to, from)
	if len(gone)+len(come) == 0 { // only the order has changed
		for i := range to {
			c.diff(fmt.Sprintf("%s[%d]", path, i), from[i], to[i])
		}
	}
	for n, i := range come {
		var old value
		if n < len(gone) {
			old = from[gone[n]]
		}
		c.diff(fmt.Sprintf("%s[%d]", path, i), old, to[i])
	}
	for _, i := range gone[min(len(come), len(gone)):] {
		c.diff(fmt.Sprintf("%s[%d]", path, i), from[i], value{})
	}
}

// unmatched returns the indexes of the items that have no equal of their own among the others.
func unmatched(items, others []value) (indexes []int) {
	left := map[string]int{}
	for _, other := range others {
		left[string(other.open)]++
	}
	for i, item := range items {
		if left[string(item.open)]--; left[string(item.open)] < 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
