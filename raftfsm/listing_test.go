package raftfsm

import (
	"slices"
	"testing"
)

func TestAListingLeapsOverSharedThingsAndKeepsToItsPrefix(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"pro", "profiles", "profiles-a", "profiles0", "shop"} {
		f.ship(proposal(name, name+".test"))
	}
	f.ship(proposal("profiles/a"))
	f.ship(proposal("profiles/b"))
	for _, c := range []struct {
		prefix, after string
		want          []string
	}{
		{"", "", []string{"pro", "profiles", "profiles-a", "profiles0", "shop"}},
		{"prof", "", []string{"profiles", "profiles-a", "profiles0"}},
		{"prof", "profiles-a", []string{"profiles0"}},
		{"shop", "pro", []string{"shop"}},
		{"profiles/", "", nil},
	} {
		got := see(f, func(v View) (names []string) {
			for name := range Beginning(c.prefix, v.Tenants, c.after) {
				names = append(names, name)
			}
			return names
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("%q after %q: got %v, want %v", c.prefix, c.after, got, c.want)
		}
	}
}
