package raftfsm

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/pipeline"
)

func TestRepeatedGrantsAndRevocationsAreHarmless(t *testing.T) {
	f := newFixture(t)
	first, second := Command{Grant: &Token{Name: "ci", Hash: []byte{1}}}, Command{Grant: &Token{Name: "ci", Hash: []byte{2}}}
	revocation := Command{Revoke: &Revocation{Name: "ci", Hash: []byte{1}}}
	f.do(first)
	expect(t, "a repeat", f.do(first).Refused, false)
	expect(t, "another of the name", f.do(second).code(), NameTaken)
	f.do(revocation)
	expect(t, "after a revocation", f.do(second).Refused, false)
	f.do(revocation)
	expect(t, "tokens", len(see(f, func(v View) []Token { return v.Tokens("", MaxTokens) })), 1)
	expect(t, "events", see(f, View.LastEvent), 3)
}

func TestTokensAreBoundedAndExpiredOnesMakeRoom(t *testing.T) {
	f := newFixture(t)
	if err := f.update(false, func(t *txn) {
		for i := range MaxTokens - 1 {
			name := fmt.Sprintf("t%05d", i)
			tokens.put(t, []byte(name), Token{Name: name})
		}
		tokens.put(t, []byte("u"), Token{Name: "u", Expires: time.Unix(-1, 0)})
	}); err != nil {
		t.Fatal(err)
	}
	expect(t, "in place of the expired one", f.do(Command{Grant: &Token{Name: "a"}}).Refused, false)
	expect(t, "one more", f.do(Command{Grant: &Token{Name: "b"}}).code(), TooManyTokens)
}

func TestAScopeSelectsJustItsTenants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfDistinct(rapid.StringMatching(`[ab][ab0-]{0,2}`), rapid.ID).Draw(t, "names")
		slices.Sort(names)
		scope := &Scope{Tenants: rapid.SliceOfN(rapid.StringMatching(`\*|[ab][ab0-]{0,2}\*?`), 1, 4).Draw(t, "patterns")}
		after := rapid.StringMatching(`[ab0-]{0,2}`).Draw(t, "after")
		list := func(after string) iter.Seq2[string, Revision] {
			return func(yield func(string, Revision) bool) {
				for _, name := range names {
					if name > after && !yield(name, Revision{}) {
						return
					}
				}
			}
		}
		var got []string
		for name := range scope.Select(list, after) {
			got = append(got, name)
		}
		if want := slices.DeleteFunc(scope.Among(names), func(name string) bool { return name <= after }); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestWhatAScopeCovers(t *testing.T) {
	s := &Scope{Tenants: []string{"acme-*", "p*", "shop"}, Hosts: []string{"*.acme.test", "a.shop.test"}, Profiles: []string{"base"}}
	for name, want := range map[string]bool{"acme-a": true, "shop": true, "shop2": false, "acme": false, "profiles/base": false, "": false} {
		expect(t, "the tenant "+name, s.Has(name), want)
	}
	for host, want := range map[string]bool{
		"a.acme.test": true, "a.b.acme.test": true, "*.acme.test": true, "a.shop.test": true,
		"acme.test": false, "xacme.test": false, "*.shop.test": false, "*.test": false, "*.a.shop.test": false,
	} {
		expect(t, "the host "+host, s.MayServe(host), want)
	}
	expect(t, "its profile", s.MayUse("profiles/base"), true)
	expect(t, "a certificate of that name", s.MayUse("certificates/base"), false)

	large := pipeline.Rollout{Size: 200, Tenants: []string{"acme-a"}}
	expect(t, "a rollout with unlisted members", s.Owns(large), false)
	large.Within = []string{"acme-eu-*", "shop"}
	expect(t, "one that a narrower scope began", s.Owns(large), true)
	large.Within = []string{"shop*"}
	expect(t, "one that a wider scope began", s.Owns(large), false)
}
