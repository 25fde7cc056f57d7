package managed

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
)

func TestInspect(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent")) // so any temporary file is an error
	all := &Engines{}
	for name, test := range map[string]func(*testing.T, *Engines){
		"defaults": testDefaults, "settings": testSettings, "exclusions stay apart": testExclusionsStayApart,
		"long bodies": testLongBodies, "every cut": testEveryCut, "broken body": testBrokenBody, "gRPC": testGRPC, "sieves": testSieves,
		"opaque types": testOpaqueTypes, "matches": testMatches,
	} {
		hold(t, all, defaults())
		t.Run(name, func(t *testing.T) { test(t, all) })
	}
}

func testDefaults(t *testing.T, all *Engines) {
	e := hold(t, all, defaults())
	chunked := request("POST /a", "a=1", form)
	chunked.Request.Length = exchange.UnknownLength
	overHTTP2 := request("GET /a", "")
	overHTTP2.Request.Version, overHTTP2.Request.Length = "2", 0
	for _, c := range []struct {
		x    *exchange.Exchange
		rule int // 0 for none
	}{
		{request("GET /", ""), 0},
		{request("OPTIONS *", ""), 0},
		{request("GET /shoes?size=42", "", "Referer: https://www.example.com/?q=shoes", "Cookie: id=a1b2; theme=dark",
			`Sec-Ch-Ua: "Chromium";v="140", "Not=A?Brand";v="24"`, "Accept-Encoding: gzip, deflate, br, zstd"), 0},
		{request("PUT /users/1", `{"name": "Ann O'Neil", "tags": ["a"]}`, json+"; charset=utf-8"), 0},
		{request("PATCH /users/1", `{"name": null}`, "Content-Type: application/merge-patch+json"), 0},
		{request("DELETE /users/1", ""), 0},
		{request("POST /a", "a=1", form, "Expect: 100-continue"), 0},
		{request("POST /a", parts(`name="f"; filename="a.png"`, injection), multipart), 0},
		{request("POST /a", `{"data":{"selected_values":[`+strings.Repeat("1,", 1000)+`1]}}`, json), 0},
		{chunked, 0},
		{overHTTP2, 0},

		{request("GET /?q="+escaped, ""), 942100},
		{request("GET /?i=2.2250738585072011e-308", ""), 942220},
		{request("GET /a/../../etc/passwd", ""), 930100},
		{request("GET /", "", "Cookie: a="+escaped), 942100},
		{request("GET /", "", "User-Agent: sqlmap (internal dummy connection)"), 913100},
		{request("GET /", "a=1", form), 920170},
		{request("TRACE /", ""), 911100},
		{request("POST /", "q="+escaped, form), 942100},
		{request("POST /", `{"a": [{"q": "`+injection+`"}]}`, json), 942100},
		{request("POST /", `{"q": "`+injection+`"}`, "Content-Type: application/vnd.api+json"), 942100},
		{request("POST /", "<a>"+injection+"</a>", xml), 942100},
		{request("POST /", parts(`name="q"`, injection), multipart), 942100},
		{request("POST /", parts(`name="f"; filename="a.php"`, "x"), multipart), 933110},
		{request("POST /", `{"a": `, json), 200002},
		{request("POST /", `{"data":{"selected_values":[`+strings.Repeat("1,", 1000)+`"`+injection+`"]}}`, json), 942100},
		{request("POST /", `{"`+strings.Repeat("ab", 200)+`":[`+strings.Repeat("1,", 1000)+`1]}`, json), 200002},
		{request("POST /", "x", json, "Content-Encoding: gzip"), 920450},
		{request("GET /?"+strings.Repeat("a=1&", 5000), ""), 200004},
	} {
		line := fmt.Sprintf("%s %.40s", c.x.Request.Method, c.x.Request.Target)
		v := inspect(t, e, c.x)
		if c.rule == 0 && (v.Block || len(v.Matches) > 0) || c.rule != 0 && (!v.Block || !v.has(c.rule)) || v.CPU <= 0 {
			t.Errorf("%s: got %+v, want rule %d", line, v, c.rule)
		}
	}
}

func testSettings(t *testing.T, all *Engines) {
	excluding := func(field fb.Exempt, name string, rules ...int) func(*Settings) {
		return func(s *Settings) { s.Exclusions = []Exclusion{{field, name, rules}} }
	}
	query := "GET /?q=" + escaped
	for name, c := range map[string]struct {
		change func(*Settings)
		x      *exchange.Exchange
		block  bool
	}{
		"at the threshold":       {func(*Settings) {}, request(query, ""), true},
		"under the threshold":    {func(s *Settings) { s.Threshold = 6 }, request(query, ""), false},
		"disabled":               {func(s *Settings) { s.Disabled = []int{942100} }, request(query, ""), false},
		"level 1":                {func(*Settings) {}, request("GET /?q=a%01", ""), false},
		"level 2":                {func(s *Settings) { s.Paranoia = 2 }, request("GET /?q=a%01", ""), true},
		"argument":               {excluding(fb.ExemptArg, "q"), request(query, ""), false},
		"argument, for the rule": {excluding(fb.ExemptArg, "q", 942100), request(query, ""), false},
		"argument, for another":  {excluding(fb.ExemptArg, "q", 941100), request(query, ""), true},
		"another argument":       {excluding(fb.ExemptArg, "r"), request(query, ""), true},
		"cookie of that name":    {excluding(fb.ExemptCookie, "q"), request(query, ""), true},
		"argument in JSON":       {excluding(fb.ExemptArg, "json.a.q"), request("POST /", `{"a":{"q":"`+injection+`"}}`, json), false},
		"cookie":                 {excluding(fb.ExemptCookie, "a"), request("GET /", "", "Cookie: a="+escaped), false},
		"header":                 {excluding(fb.ExemptHeader, "user-agent"), request("GET /", "", "User-Agent: sqlmap"), false},
		"header, not missed":     {excluding(fb.ExemptHeader, "Host"), request("GET /", ""), false},
	} {
		s := defaults()
		c.change(&s)
		if v := inspect(t, hold(t, all, s), c.x); v.Block != c.block {
			t.Errorf("%s: got %+v", name, v)
		}
	}
	v := inspect(t, hold(t, all, defaults()), request(query, ""))
	if want := (Match{942100, "SQL Injection Attack Detected via libinjection", "ARGS:q"}); v.Score != 5 || len(v.Matches) != 1 || v.Matches[0] != want {
		t.Errorf("got %+v", v)
	}
}

func testExclusionsStayApart(t *testing.T, all *Engines) {
	var tenants sync.WaitGroup
	for _, name := range []string{"a", "b"} {
		s := defaults()
		s.Exclusions = []Exclusion{{Field: fb.ExemptCookie, Name: name}}
		e := hold(t, all, s)
		tenants.Go(func() {
			for range 20 {
				if v, err := e.Inspect(request("GET /", "", "Cookie: "+name+"=<script>alert(1)</script>")); err != nil || v.Block {
					t.Errorf("%s: got %+v, %v", name, v, err)
				}
			}
		})
	}
	tenants.Wait()
	for _, l := range linksOf(all.levels[0].rules.waf) {
		for _, target := range l.targets() {
			if e := target.params.FieldByName("Exceptions"); e.Cap() > e.Len() {
				t.Errorf("transactions share the room in the exceptions of rule %d", l.rule)
			}
		}
	}
}

func testSieves(t *testing.T, all *Engines) {
	inspect(t, hold(t, all, defaults()), request("GET /", ""))
	count := 0
	for _, l := range linksOf(all.levels[0].rules.waf) {
		if params := l.fields.FieldByName("operator").Elem(); params.IsValid() && params.FieldByName("Operator").Elem().Type().Name() == "sieved" {
			count++
		}
	}
	if count < 100 {
		t.Errorf("only %d expressions have a sieve", count)
	}
}

func testLongBodies(t *testing.T, all *Engines) {
	s := defaults()
	s.BodyLimit = 200
	lenient := hold(t, all, s)
	s.BlockOversize = true
	strict := hold(t, all, s)
	for _, size := range []int{199, 200, 201, 1000} {
		for _, length := range []int64{int64(size), exchange.UnknownLength} {
			for _, e := range []*Engine{lenient, strict} {
				body := "a=" + strings.Repeat("bc", size)[:size-2]
				x := request("POST /", body, form)
				x.Request.Length = length
				v := inspect(t, e, x)
				if want := e == strict && size > s.BodyLimit; v.Block != want || v.has(OversizeRule) != want {
					t.Errorf("%d bytes, stated as %d: got %+v", size, length, v)
				}
				if got, err := drain(x.Request.Body); got != body || !errors.Is(err, io.EOF) {
					t.Errorf("%d bytes: the origin gets %q, %v", size, got, err)
				}
			}
		}
	}
	if v := inspect(t, lenient, request("POST /", `{"a": 1 2, "b": "`+strings.Repeat("c", 300)+`"}`, json)); !v.has(200002) {
		t.Errorf("a fault before the limit: got %+v", v)
	}
}

// Wherever the limit falls, a harmless body passes, and an attack is found as soon as all of it is within.
func testEveryCut(t *testing.T, all *Engines) {
	const attack = "java.lang.runtime"
	for contentType, pattern := range map[string]string{
		form:       "a=caf%C3%A9&b=VALUE+and+more&c=1",
		json:       `{"a": [1.5e3, true, {}], "é\"": {"b": "VALUE \u00e9\\ é", "c": null}, "d": ["x", "y"]}`,
		xml:        `<?xml version="1.0"?><a b="é"><!-- c --><d/>VALUE &#233; é<![CDATA[e]]></a>`,
		xml + " ":  `<a b='c' d="VALUE é" e="f"></a>`,
		xml + "  ": `<a><![CDATA[VALUE é]]></a>`,
		multipart:  parts(`name="a"`, "b", `name="e"`, "", `name="c"`, "VALUE é", `name="f"; filename="a.txt"`, "text"),
	} {
		for _, value := range []string{"hello", attack} {
			body, s := strings.Replace(pattern, "VALUE", value, 1), defaults()
			for s.BodyLimit = 1; s.BodyLimit < len(body); s.BodyLimit++ {
				start := body[:s.BodyLimit]
				if value == attack && !strings.Contains(start, attack) {
					continue
				}
				v := inspect(t, hold(t, all, s), request("POST /", body, strings.TrimSpace(contentType)))
				if v.Block != (value == attack) || v.has(200002) || v.has(200003) {
					t.Errorf("%q: got %+v", start, v)
				}
			}
		}
	}
}

func testOpaqueTypes(t *testing.T, all *Engines) {
	const binary = "\x00\xff<script>\r\n"
	s := defaults()
	s.OpaqueTypes, s.BodyLimit, s.BlockOversize = []string{"application/octet-stream", "image/*"}, 4, true
	e := hold(t, all, s)
	for _, fields := range [][]string{nil, {"Content-Type: Application/Octet-Stream; charset=utf-8"}, {"Content-Type: image/png"}} {
		x := request("PUT /a", binary, fields...)
		if v := inspect(t, e, x); v.Block || len(v.Matches) > 0 || e.Memory(&x.Request) > 0 {
			t.Errorf("%q: got %+v", fields, v)
		}
		if got, _ := drain(x.Request.Body); got != binary {
			t.Errorf("%q: the origin gets %q", fields, got)
		}
	}
	for i, x := range []*exchange.Exchange{
		request("PUT /a", binary, "Content-Type: application/pdf"),
		request("PUT /a", binary, "Content-Type: image/png, application/json"),
		request("PUT /a", binary, "Content-Type: image/png", json),
		request("PUT /a?q="+escaped, binary, "Content-Type: image/png"),
	} {
		if v := inspect(t, e, x); !v.Block {
			t.Errorf("request %d: got %+v", i, v)
		}
	}
}

func testMatches(t *testing.T, all *Engines) {
	v := inspect(t, hold(t, all, defaults()), request("POST /", `{"password": "hunter2", "bio": "<script>"}`, "Content-Type: text/plain"))
	if text := fmt.Sprint(v.Matches); !v.has(941100) || strings.Contains(text, "hunter2") || !strings.Contains(text, "opaque_types") {
		t.Errorf("got %s", text)
	}
}

func testBrokenBody(t *testing.T, all *Engines) {
	x := request("POST /", "a=1", form)
	x.Request.Body = &pieces{rest: "a=", end: io.ErrUnexpectedEOF}
	_, err := hold(t, all, defaults()).Inspect(x)
	if f := x.Failure; err == nil || f == nil || f.Blame != exchange.BlameClient || f.Status != http.StatusBadRequest {
		t.Errorf("got %v, %+v", err, f)
	}
}

func testGRPC(t *testing.T, all *Engines) {
	e := hold(t, all, defaults())
	for body, passes := range map[string]bool{"\x00\x00\x00\x00\x01a": true, `{"q": "` + injection + `"}`: false} {
		x := request("POST /shop.Cart/Add", body, "Content-Type: application/grpc")
		source := x.Request.Body.(*pieces)
		x.Request.Version, x.Request.Length = "2", exchange.UnknownLength
		if v := inspect(t, e, x); v.Block || source.rest != body {
			t.Errorf("%q: got %+v, and %q is unread", body, v, source.rest)
		}
		if got, err := drain(x.Request.Body); errors.Is(err, io.EOF) != passes || (got != "") != passes {
			t.Errorf("%q: the origin gets %q, %v", body, got, err)
		}
	}
	if v := inspect(t, e, request("POST /", "\x00", "Content-Type: application/grpc")); !v.has(contentTypeRule) {
		t.Errorf("over HTTP/1.1: got %+v", v)
	}
}

func BenchmarkCleanGET(b *testing.B) {
	benchmark(b, func() *exchange.Exchange { return request("GET /shoes/red?size=42", "") })
}

func BenchmarkForm(b *testing.B) {
	benchmark(b, func() *exchange.Exchange {
		return request("POST /", "text="+strings.Repeat("These+shoes+fit+well.+", 370), form)
	})
}

func benchmark(b *testing.B, next func() *exchange.Exchange) {
	e := hold(b, &Engines{}, defaults())
	inspect(b, e, next())
	b.ReportAllocs()
	for b.Loop() {
		inspect(b, e, next())
	}
}
