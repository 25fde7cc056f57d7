//go:build !race

package rules

import (
	"os"
	"strings"
	"testing"
)

// twentyRules returns a function that takes a browser's request and its response through them.
func twentyRules(t testing.TB) (once func()) {
	text, err := os.ReadFile("testdata/twenty.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, list, _ := strings.Cut(string(text), "\n[")
	program := compile(t, strings.TrimSuffix(list, "]\n"))
	request := headerOf([]string{
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
		"Accept: text/html,*/*;q=0.8", "Accept-Language: en-GB,en;q=0.9", "Accept-Encoding: gzip, br", "Cookie: session=0123456789abcdef; theme=dark",
		"X-Forwarded-For: 192.0.2.7", "X-Forwarded-Host: shop.test", "X-Forwarded-Proto: https", "X-Request-Id: id", "Via: 1.1 lintel",
	})
	response := headerOf([]string{"Server: origin", "Content-Type: text/html", "Vary: Accept-Encoding", `ETag: "1"`})
	v := newVisit("/products/shoes/index.html?colour=red&size=42")
	client := v.client()
	return func() {
		v.Request.Header = append(v.Request.Header[:0], request...)
		v.run.Begin(&v.Exchange, client)
		v.run.OnRequest(program, &v.caching)
		v.Response.Status, v.Response.Header = 200, append(v.Response.Header[:0], response...)
		v.run.OnResponse()
		if v.run.Reset(); v.Failure != nil || string(v.Response.Header[len(response)-1].Value) != "DENY" {
			t.Fatal("the rules did not all run")
		}
	}
}

func TestTwentyRulesAllocateNothing(t *testing.T) {
	want(t, "allocations", testing.AllocsPerRun(200, twentyRules(t)), 0)
}

func BenchmarkTwentyRules(b *testing.B) {
	once := twentyRules(b)
	b.ReportAllocs()
	for b.Loop() {
		once()
	}
}
