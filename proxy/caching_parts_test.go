package proxy

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const mebibyte = 1 << 20

func film(version byte, size int) string {
	b := make([]byte, size)
	must(rand.NewChaCha8([32]byte{version}).Read(b))
	return string(b)
}

func serveFilm(w http.ResponseWriter, r *http.Request, version int, content string) {
	addFields(w.Header(), []string{forAnHour, fmt.Sprintf(`ETag: "%d"`, version)})
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func byteRange(start, end int) string { return fmt.Sprintf("Range: bytes=%d-%d", start, end-1) }

func TestAnyRangeOfAnySizeComesOutRight(t *testing.T) {
	content, random := film(1, 3*mebibyte+5), rand.New(rand.NewPCG(1, 2))
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, _ int64) {
		whole := content[:must(strconv.Atoi(r.FormValue("size")))]
		switch addFields(w.Header(), []string{forAnHour}); r.URL.Path {
		case "/ranges":
			serveFilm(w, r, 1, whole)
			return
		case "/sized":
			w.Header().Set("Content-Length", fmt.Sprint(len(whole)))
		default:
			w.(http.Flusher).Flush()
		}
		fmt.Fprint(w, whole)
	})
	for _, path := range []string{"/ranges", "/sized", "/chunked"} {
		for _, size := range []int{1, mebibyte, mebibyte + 1, 2 * mebibyte, len(content)} {
			line := fmt.Sprintf("GET %s?size=%d", path, size)
			for i := range 6 {
				start := random.IntN(size)
				end := start + 1 + random.IntN(size-start)
				r := s.ask(line, byteRange(start, end))
				if check(t, r.err); path == "/chunked" && i == 0 {
					start, end = 0, size
				}
				equal(t, line+" "+byteRange(start, end), r.body == content[start:end], true)
				if i == 2 {
					equal(t, line, s.ask(line).body == content[:size], true)
				}
			}
			before := s.fetches.Load()
			s.want(200, content[:size], "hit", line)
			equal(t, "fetches for "+line, s.fetches.Load(), before)
		}
	}
}

func TestPartsOfTwoVersionsNeverMix(t *testing.T) {
	var version atomic.Int64
	films := []string{film(0, 3*mebibyte), film(1, 3*mebibyte), film(2, 3*mebibyte)}
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n == 1 && r.Header.Get("Range") != "bytes=1048576-2097151" || n == 2 && r.Header.Get("If-Range") != `"0"` {
			t.Errorf("request %d has the header %v", n, r.Header)
		}
		v := int(version.Load())
		serveFilm(w, r, v, films[v])
	})
	s.want(206, films[0][mebibyte+5:mebibyte+9], wasStored, "GET /", byteRange(mebibyte+5, mebibyte+9))
	s.want(206, films[0][:9], "fwd=partial; stored", "GET /", byteRange(0, 9))

	version.Store(1)
	r := s.ask("GET /")
	equal(t, "a reply that had begun is cut short", r.err != nil && strings.HasPrefix(films[0], r.body), true)
	s.want(206, films[1][2*mebibyte:], wasStored, "GET /", byteRange(2*mebibyte, 3*mebibyte))

	version.Store(2)
	s.want(200, films[2], wasStored, "GET /")
	s.want(200, films[2], "hit", "GET /")
}

func TestLargeObjectStreamsAndIsFetchedOnce(t *testing.T) {
	content, arrived := film(1, 3*mebibyte), make(chan struct{})
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n > 1 {
			serveFilm(w, r, 1, content)
			return
		}
		addFields(w.Header(), []string{forAnHour, `ETag: "1"`, "Accept-Ranges: bytes", fmt.Sprint("Content-Length: ", len(content))})
		fmt.Fprint(w, content[:10])
		w.(http.Flusher).Flush()
		<-arrived
		fmt.Fprint(w, content[10:])
	})
	first := s.begin("GET /")
	defer first.Body.Close()
	must(io.ReadFull(first.Body, make([]byte, 10)))
	s.want(206, content[len(content)-4:], "fwd=partial; stored", "GET /", "Range: bytes=-4")
	close(arrived)
	equal(t, "the rest", string(must(io.ReadAll(first.Body))) == content[10:], true)
	s.want(200, content, "hit", "GET /")
	equal(t, "fetches", s.fetches.Load(), 2)
}

func TestStalledClientDoesNotHoldUpOthers(t *testing.T) {
	content := film(1, 24*mebibyte)
	s := newCachedShop(t, `{}`, func(w http.ResponseWriter, r *http.Request, _ int64) { serveFilm(w, r, 1, content) })
	stalled := s.begin("GET /")
	defer stalled.Body.Close()
	equal(t, "the second client's body", s.ask("GET /").body == content, true)
}
