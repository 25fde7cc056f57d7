package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	forAnHour = "Cache-Control: max-age=3600"
	wasStored = "fwd=uri-miss; stored"
)

func TestCacheSharesOnlyWhatItMay(t *testing.T) {
	const forced, credentials = `{"ttl": "1h"}`, "Authorization: Bearer a"
	for name, c := range map[string]struct {
		policy, request, answer string
		shared                  bool
	}{
		"max-age":                    {`{}`, "", forAnHour, true},
		"silence":                    {`{}`, "", `ETag: "1"`, false},
		"default_ttl":                {`{"default_ttl": "1h"}`, "", "A: b", true},
		"default_ttl yields":         {`{"default_ttl": "1h"}`, "", "Cache-Control: max-age=0", false},
		"ttl wins":                   {forced, "", "Cache-Control: max-age=0|Age: 9000", true},
		"max_ttl":                    {`{"max_ttl": "1m"}`, "", forAnHour + "|Age: 90", false},
		"s-maxage":                   {`{}`, "", forAnHour + ", s-maxage=0", false},
		"too old":                    {`{}`, "", forAnHour + "|Age: 3600", false},
		"Expires":                    {`{}`, "", "Expires: Fri, 01 Jan 2100 00:00:00 GMT", true},
		"bad Expires":                {`{"default_ttl": "1h"}`, "", "Expires: 0", false},
		"private":                    {forced, "", "Cache-Control: Private", false},
		"private after a quote":      {forced, "", `Cache-Control: a="b, private`, false},
		"no-store":                   {forced, "", "Cache-Control: no-store", false},
		"no-cache":                   {forced, "", "Cache-Control: no-cache", false},
		"cookie":                     {forced, "", forAnHour + ", public|Set-Cookie: a=b", false},
		"affinity":                   {`{}`, "", forAnHour + "|Set-Cookie: lintel_affinity_1=2", true},
		"credentials":                {forced, credentials, forAnHour, false},
		"credentials, public":        {`{}`, credentials, forAnHour + ", public", true},
		"the client's no-store":      {`{}`, "Cache-Control: no-store", forAnHour, false},
		"Vary *":                     {forced, "", "Vary: A, *", false},
		"a coding that is not known": {forced, "Accept-Encoding: rot13", "Vary: Accept-Encoding|Content-Encoding: rot13", false},
		"events":                     {forced, "", "Content-Type: text/event-stream; charset=utf-8", false},
		"CDN-Cache-Control":          {`{}`, "", "Cache-Control: no-store|CDN-Cache-Control: max-age=3600", true},
		"private beside it":          {`{}`, "", "Cache-Control: private|CDN-Cache-Control: max-age=3600", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCachedShop(t, c.policy, counting(strings.Split(c.answer, "|")...))
			first := s.ask("GET /", strings.FieldsFunc(c.request, func(c rune) bool { return c == '|' })...)
			second := s.ask("GET /")
			equal(t, "shared", second.body == first.body, c.shared)
			if c.shared {
				equal(t, "Cache-Status", second.header.Get("Cache-Status"), "lintel; hit")
				equal(t, "the cookie", second.header.Get("Set-Cookie"), "")
				equal(t, "the ids are the same", second.header.Get("X-Request-Id") == first.header.Get("X-Request-Id"), false)
			}
		})
	}
}

func TestCacheKey(t *testing.T) {
	for _, c := range []struct{ policy, same, other string }{
		{`{}`, "/?a=1&b=2", "/?b=2&a=1"},
		{`{"query": "none"}`, "/?c", "/x?a=1&b=2"},
		{`{"query": "include", "query_args": ["a"]}`, "/?c=3&a=1", "/?a=1&%61=2"},
		{`{"query": "exclude", "query_args": ["b"]}`, "/?b=3&a=1", "/?a=1&b=2;a=3"},
	} {
		s := newCachedShop(t, c.policy, counting(forAnHour))
		s.want(200, "1", wasStored, "GET /?a=1&b=2")
		s.want(200, "1", "hit", "GET "+c.same)
		s.want(200, "2", wasStored, "GET "+c.other)
		s.want(200, "3", wasStored, "GET "+c.same, "Host: shop.test:666")
		s.want(200, "4", "fwd=request", "GET "+c.same, "Authorization: Bearer a")
	}
}

func TestCacheKeepsVariantsApart(t *testing.T) {
	s := newCachedShop(t, `{}`, counting(forAnHour, "Vary: Accept-Encoding, Team", "Cache-Tag: a", "Surrogate-Key: b"))
	const anotherStored = "fwd=vary-miss; stored"
	for _, r := range []cachedReply{
		s.want(200, "1", wasStored, "GET /", "Accept-Encoding: gzip, br"),
		s.want(200, "1", "hit", "GET /", "Accept-Encoding: BR;q=0.5,gzip,zstd;q=0"),
		s.want(200, "2", anotherStored, "GET /", "Accept-Encoding: gzip"),
		s.want(200, "3", "fwd=method", "POST /"),
	} {
		equal(t, "the tags", r.header.Get("Cache-Tag")+r.header.Get("Surrogate-Key"), "")
	}
	s.want(200, "4", wasStored, "GET /", "Accept-Encoding: gzip")
	s.want(200, "5", anotherStored, "GET /", "Accept-Encoding: gzip, br")
	for i := range 31 {
		s.want(200, fmt.Sprint(6+i), anotherStored, "GET /", fmt.Sprint("Team: ", i))
	}
	s.want(200, "5", "hit", "GET /", "Accept-Encoding: gzip, br")
	s.want(200, "37", anotherStored, "GET /", "Accept-Encoding: gzip")
}

func TestCacheValidates(t *testing.T) {
	const notModified = "fwd=stale; fwd-status=304"
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
		addFields(w.Header(), []string{`ETag: "1"`, fmt.Sprint("Edition: ", n), "Last-Modified: Mon, 01 Jan 2001 00:00:00 GMT"})
		if w.Header().Set("Cache-Control", map[bool]string{true: "no-cache", false: "max-age=3600"}[n < 3]); r.Header.Get("Cookie") != "" {
			w.Header().Set("Set-Cookie", "mine=1")
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("content"))
	})
	s.want(200, "content", wasStored, "GET /")
	s.want(304, "", notModified, "GET /", `If-None-Match: W/"1"`)
	s.want(200, "content", notModified, "GET /", `If-None-Match: "0"`)
	equal(t, "the edition", s.want(200, "content", "hit", "GET /").header.Get("Edition"), "3")
	s.want(304, "", "hit", "GET /", "If-Modified-Since: Tue, 02 Jan 2001 00:00:00 GMT")
	equal(t, "the length", s.want(200, "", "hit", "HEAD /").header.Get("Content-Length"), "7")
	s.want(206, "ont", "hit", "GET /", "Range: bytes=1-3", `If-Range: "1"`)
	s.want(206, "nt", "hit", "GET /", "Range: bytes=-2")
	s.want(200, "content", "hit", "GET /", "Range: bytes=1-3", `If-Range: "0"`)
	s.want(416, "", "hit", "GET /", "Range: bytes=7-")
	s.want(206, "ont", wasStored, "GET /other", "Range: bytes=1-3")
	s.want(200, "content", "hit", "GET /other")

	s.fetches.Store(0)
	s.want(200, "content", wasStored, "GET /cookie")
	equal(t, "the cookie of a 304", s.want(200, "content", notModified, "GET /cookie", "Cookie: a=b").header.Get("Set-Cookie"), "mine=1")
	equal(t, "another's cookie", s.ask("GET /cookie").header.Get("Set-Cookie"), "")
}

func TestStaleIsServedWhileItIsRefreshed(t *testing.T) {
	release := make(chan struct{})
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n == 1 {
			w.Header().Set("Age", "3700")
		} else {
			<-release
		}
		counting(forAnHour+", stale-while-revalidate=600")(w, r, n)
	})
	s.want(200, "1", wasStored, "GET /")
	for range 5 {
		r := s.ask("GET /")
		equal(t, "a stale hit", r.body == "1" && strings.HasPrefix(r.header.Get("Cache-Status"), "lintel; hit; ttl=-1"), true)
	}
	close(release)
	eventually(t, "the refresh ends", func() bool { return s.workers[0].refreshes.Load() == 0 })
	s.want(200, "2", "hit", "GET /")
	s.client.CloseIdleConnections()
	s.wantTally(7, 0)
}

func TestStaleIsServedForAnError(t *testing.T) {
	for directives, want := range map[string][2]int{
		"stale-if-error=600": {200, 200}, "stale-if-error=60": {503, 502}, "stale-if-error=600, must-revalidate": {503, 502},
	} {
		s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
			switch r.Header.Get("Fail") {
			case "":
				counting(forAnHour+", "+directives, "Age: 3700", `ETag: "1"`)(w, r, n)
			case "politely":
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				panic(http.ErrAbortHandler)
			}
		})
		s.want(200, "1", wasStored, "GET /")
		last := s.ask("GET /", "Fail: rudely")
		equal(t, directives, [2]int{s.ask("GET /", "Fail: politely").status, last.status}, want)
		equal(t, "Cache-Status", strings.HasPrefix(last.header.Get("Cache-Status"), "lintel; fwd=stale"), true)
	}
}

func TestUnshareableAnswersAreNotSerialised(t *testing.T) {
	const size = 10
	var others sync.WaitGroup
	others.Add(size - 1)
	arrived := make(chan struct{})
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
		if <-arrived; n > 1 {
			others.Done()
			others.Wait()
		}
		counting("Cache-Control: private")(w, r, n)
	})
	bodies := map[string]bool{}
	for _, r := range s.crowd(size, arrived) {
		bodies[r.body] = true
	}
	equal(t, "different answers", len(bodies), size)
}

func TestInvalidationVoidsAFillInFlight(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n == 1 {
			close(asked)
			<-release
		}
		counting(forAnHour, "Content-Location: other")(w, r, n)
	})
	old := make(chan cachedReply)
	go func() { old <- s.ask("GET /") }()
	await(t, "the origin is asked", asked)
	s.want(200, "2", wasStored, "GET /other")
	s.want(200, "3", "fwd=method", "PUT /")
	close(release)
	equal(t, "the old answer", await(t, "the old answer", old).body, "1")
	s.want(200, "4", wasStored, "GET /")
	s.want(200, "5", wasStored, "GET /other")
}
