package signed

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	now      = time.Unix(1_800_000_000, 0)
	old, key = Key{"old", []byte("the old secret")}, Key{"k1", []byte("the new secret")}
	verifier = Verifier{keys: []Key{old, key}, unsigned: []string{"start", "utm_source"}}
)

func TestVerify(t *testing.T) {
	sign := func(target string) string { return key.Sign(target, now.Add(time.Second)) }
	link := sign("/a?user=7")
	for _, c := range []struct {
		target, want string
		err          error
	}{
		{sign("/a"), "/a", nil},
		{sign("/a?"), "/a", nil},
		{link, "/a?user=7", nil},
		{old.Sign("/a", now.Add(time.Hour)), "/a", nil},
		{sign("/a?x&expires=1&key_id=2&signature=3"), "/a?x&expires=1&key_id=2&signature=3", nil},
		{link + "&start=5&utm_source", "/a?user=7&start=5&utm_source", nil},
		{sign("/a") + "&start=5", "/a?start=5", nil},
		{"/a", "", ErrUnsigned},
		{"*", "", ErrUnsigned},
		{strings.Replace(link, "?", "&", 1), "", ErrUnsigned},
		{key.Sign("/a", now), "", ErrExpired},
		{Key{"k2", key.Secret}.Sign("/a", now.Add(time.Hour)), "", ErrUnknownKey},
		{Key{"old", key.Secret}.Sign("/a", now.Add(time.Hour)), "", ErrMismatch},
		{strings.Replace(link, "/a", "/%61", 1), "", ErrMismatch},
		{strings.Replace(link, "?", "?start=1&", 1), "", ErrMismatch},
		{strings.Replace(link, "expires=18", "expires=19", 1), "", ErrMismatch},
		{link[:len(link)-2], "", ErrMalformed},
		{link + "00", "", ErrMalformed},
		{link + "&signature=0", "", ErrMalformed},
		{link + "&user=8", "", ErrAppended},
		{link + "&%75ser=8", "", ErrAppended},
		{link + "&Start=1", "", ErrAppended},
		{link + "&start=1;user=8", "", ErrAppended},
		{link + "&expires=1900000000", "", ErrAppended},
		{sign("/a?start=1") + "&start=2", "", ErrAppended},
	} {
		if got, err := verifier.Verify(nil, []byte(c.target), now); string(got) != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s gives %q and %v, want %q and %v", c.target, got, err, c.want, c.err)
		}
	}
}

func TestNoEditChangesWhatALinkFetches(t *testing.T) {
	strict := Verifier{keys: []Key{key}}
	rapid.Check(t, func(t *rapid.T) {
		target := rapid.StringMatching(`/[a/&=%]{0,5}(\?[a&=?;]{1,6})?`).Draw(t, "target")
		link := key.Sign(target, now.Add(time.Hour))
		if got, err := strict.Verify(nil, []byte(link), now); string(got) != target {
			t.Fatalf("%s gives %q and %v", link, got, err)
		}
		from := rapid.IntRange(0, len(link)).Draw(t, "from")
		to := rapid.IntRange(from, len(link)).Draw(t, "to")
		edited := link[:from] + rapid.StringMatching(`([a1&=?/]|&signature=|&key_id=k1|expires=9){0,3}`).Draw(t, "text") + link[to:]
		if got, err := strict.Verify(nil, []byte(edited), now); err == nil && string(got) != target {
			t.Fatalf("%s gives %q", edited, got)
		}
	})
}
