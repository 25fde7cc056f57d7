package raftfsm

import (
	"iter"
	"maps"
	"slices"
)

// Selector is the labels that a tenant must all have. It has one at least.
type Selector map[string]string

// Matches reports whether labels are among those selected.
func (s Selector) Matches(labels map[string]string) bool {
	for key, want := range s {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return len(s) > 0
}

// Selected yields, in order and after the one named, the tenants whose wanted revisions match.
// It reads only the index, and leaps over those that lack any one label.
func (v View) Selected(s Selector, after string) iter.Seq[string] {
	keys := slices.Sorted(maps.Keys(s))
	return func(yield func(string) bool) {
		candidate, agreed := after+"\x00", 0
		for i := 0; len(keys) > 0; i = (i + 1) % len(keys) {
			next, found := v.firstLabelled(keys[i]+"="+s[keys[i]], candidate)
			if !found {
				return
			}
			if next != candidate {
				candidate, agreed = next, 0
			}
			if agreed++; agreed == len(keys) {
				if !yield(candidate) {
					return
				}
				candidate, agreed = candidate+"\x00", 0
			}
		}
	}
}

func (v View) firstLabelled(label, from string) (string, bool) {
	for key := range labelled.scan(v.txn, under(label), memberKey(label, from)) {
		return string(key[len(label)+1:]), true
	}
	return "", false
}

// relabel keeps the index in step with a tenant's wanted revision.
func (a *applier) relabel(name string, before, after map[string]string) {
	if maps.Equal(before, after) {
		return
	}
	for key, value := range before {
		labelled.remove(a.txn, memberKey(key+"="+value, name))
	}
	for key, value := range after {
		labelled.put(a.txn, memberKey(key+"="+value, name), []byte{})
	}
}
