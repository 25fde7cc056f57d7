package sieve

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

const roomy = 1 << 20

func drawExpression(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{
			"a", "b", "k", "S", "ab", "é", "K", " ", `\n`, ".", "[a-k]", "[^a]", `\w`, `\W`, `\s`, `\b`, `\B`, "^", "$", `\A`, `\z`, `\x{fffd}`, "",
		}).Draw(t, "atom")
	}
	shape := rapid.SampledFrom([]string{"XY", "XY", "(?:X|Y)", "(X)*Y", "(?:X)+?", "X(?:Y)?", "(?:X){2,3}", "(?i:X)Y", "(?sm:XY)"}).Draw(t, "shape")
	return strings.NewReplacer("X", drawExpression(t, depth-1), "Y", drawExpression(t, depth-1)).Replace(shape)
}

func TestASieveAgreesWithRegexp(t *testing.T) {
	characters := rapid.SampledFrom([]string{"a", "a", "b", "A", "k", "s", "S", " ", "\n", "\x00", "é", "É", "\u212a", "ſ", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			expression := drawExpression(t, rapid.IntRange(0, 3).Draw(t, "depth"))
			limit := rapid.SampledFrom([]int64{500, roomy}).Draw(t, "limit")
			s, err := NewSet(limit).Add(expression)
			if err != nil {
				t.Fatal(err)
			}
			re := regexp.MustCompile(expression)
			for range 20 {
				text := strings.Join(rapid.SliceOfN(characters, 0, 6).Draw(t, "text"), "")
				isExact := limit == roomy && !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
				if got, want := s.MayMatch(text), re.MatchString(text); got != want && (want || isExact) {
					t.Fatalf("%q in %q: got %v", expression, text, got)
				}
			}
		}
	})
}

func TestStatesStayWithinTheLimit(t *testing.T) {
	const limit = 20_000
	s, err := NewSet(limit).Add("a[ab]{12}c") // has thousands of states
	if err != nil {
		t.Fatal(err)
	}
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			for i := user; i < 4096; i += 4 {
				text := []byte("a")
				for bit := range 12 {
					text = append(text, "ab"[i>>bit&1])
				}
				if !s.MayMatch(string(text) + "c") {
					t.Errorf("%sc was stopped", text)
				}
			}
		})
	}
	users.Wait()
	if g := s.graph.Load(); g != nil && len(g.states) > limit/stateSize {
		t.Errorf("it has %d states", len(g.states))
	}
	s.MayMatch("abc") // which may fill the set once more
	if s.MayMatch("abc") {
		t.Error("it does not recover")
	}
}
