package signature

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"lintel/proxy/witness"
)

// requests reads "CLIENT METHOD PATH, …".
func requests(text string) (running []witness.Request) {
	for one := range strings.SplitSeq(text, ", ") {
		f := strings.Fields(one)
		running = append(running, witness.Request{Client: netip.MustParseAddr(f[0]), Method: f[1], Path: f[2]})
	}
	return running
}

func spell(p Pattern) string {
	client, _ := p.Client.MarshalText()
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", client, p.Method, p.Path)), " ")
}

func TestTheNarrowestPatternThatExplainsTheFailuresIsRefused(t *testing.T) {
	for _, c := range []struct{ name, failures, want string }{
		{"one failure", "10.0.0.1 GET /a", ""},
		{"nothing in common", "10.0.0.1 GET /a; 10.0.0.2 GET /b", ""},
		{"one client on one path", "10.0.0.1 GET /a; 10.0.0.1 GET /a", "10.0.0.1/32 GET /a"},
		{"one client", "10.0.0.1 GET /a; 10.0.0.1 GET /b", "10.0.0.1/32"},
		{"one IPv6 network", "2001:db8::1 GET /a; 2001:db8::2 GET /b", "2001:db8::/64"},
		{"one path", "10.0.0.1 GET /a; 10.0.0.1 GET /a; 10.0.0.2 GET /a", "GET /a"},
		{"one path by any method", "10.0.0.1 GET /a; 10.0.0.2 PUT /a", "/a"},
		{"the home page from one client", "10.0.0.1 GET /; 10.0.0.1 GET /; 10.0.0.1 GET /", "10.0.0.1/32 GET /"},
		{"the home page from two", "10.0.0.1 GET /; 10.0.0.1 GET /; 10.0.0.2 GET /", ""},
		{"the home page from three", "10.0.0.1 GET /; 10.0.0.2 GET /; 10.0.0.3 GET /", "GET /"},
		{
			"bystanders on the home page",
			"10.0.0.1 GET /; 10.0.0.1 GET /, 10.0.0.2 GET /; 10.0.0.3 GET /, 10.0.0.1 GET /, 10.0.0.4 GET /", "10.0.0.1/32 GET /",
		},
		{"a bystander", "10.0.0.1 GET /a; 10.0.0.2 GET /b, 10.0.0.1 GET /a", "10.0.0.1/32 GET /a"},
		{"two that cannot be told apart", "10.0.0.1 GET /a, 10.0.0.2 GET /b; 10.0.0.1 GET /a, 10.0.0.2 GET /b", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var h History
			for failure := range strings.SplitSeq(c.failures, "; ") {
				h.Failed(requests(failure), time.Time{})
			}
			if s, ok := h.Refuse(time.Time{}, time.Time{}); spell(s.Pattern) != c.want || ok != (c.want != "") {
				t.Errorf("refused %q (%v), want %q", spell(s.Pattern), ok, c.want)
			}
		})
	}
}

func TestATermDoublesUpToItsLimit(t *testing.T) {
	var h History
	now, running := time.Unix(1e9, 0), requests("10.0.0.1 GET /a")
	h.Failed(running, now)
	for want := firstTerm; want < 4*longestTerm; want *= 2 {
		h.Failed(running, now)
		s, _ := h.Refuse(now, time.Time{})
		if got := s.Until.Sub(now); got != min(want, longestTerm) {
			t.Fatalf("the term is %v, want %v", got, min(want, longestTerm))
		}
		if _, again := h.Refuse(now, time.Time{}); again {
			t.Fatal("a pattern that is refused already got another signature")
		}
		now = s.Until
	}
	parole := now.Add(time.Second)
	if s, _ := h.Refuse(now, parole); !s.Until.Equal(parole) {
		t.Errorf("a signature ends at %v, and not with the parole at %v", s.Until, parole)
	}
}

func TestATableRefusesWhatMatchesAndNothingElse(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	writer, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	refuses := func(tenant string, revision uint64, r witness.Request, at time.Time) bool {
		return reader.Any() && reader.Refuses(tenant, revision, r.Client, []byte(r.Method), []byte(r.Path), at) > 0
	}
	all := requests("10.0.0.1 GET /a, 10.0.0.1 PUT /a, 10.0.0.1 GET /b, 10.0.0.2 GET /a, 10.0.0.2 PUT /a, 2001:db8::1 GET /a, 2001:db8::2 GET /b")
	for _, s := range shapes() {
		for _, cause := range all {
			pattern := s.of(cause)
			writer.Set([]Signature{{Tenant: "shop", Revision: 2, Pattern: pattern, Until: now.Add(time.Second)}})
			for _, r := range all {
				if got := refuses("shop", 2, r, now); got != pattern.matches(r) {
					t.Errorf("under %q, %v is refused: %v", spell(pattern), r, got)
				}
			}
			if refuses("blog", 2, cause, now) || refuses("shop", 3, cause, now) || refuses("shop", 2, cause, now.Add(time.Second)) {
				t.Errorf("%q reaches another tenant, another revision, or past its end", spell(pattern))
			}
		}
	}

	long, method := []byte(strings.Repeat("/long", 100)), []byte("GET")
	writer.Set([]Signature{{Tenant: "shop", Pattern: Pattern{Path: string(long[:witness.MaxPath])}, Until: now.Add(time.Second)}})
	var left time.Duration
	if n := testing.AllocsPerRun(10, func() { left = reader.Refuses("shop", 0, all[0].Client, method, long, now) }); n > 0 || left != time.Second {
		t.Errorf("a long path is refused for %v, at %v allocations", left, n)
	}
	if writer.Set(nil); reader.Any() {
		t.Error("an emptied table still has to be searched")
	}
}
