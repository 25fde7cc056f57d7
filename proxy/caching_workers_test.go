package proxy

import (
	"net/http"
	"testing"

	"lintel/proxy/httpcache/shelf"
)

func TestAPostInvalidatesWhatAnotherWorkerHoldsInMemoryAlone(t *testing.T) {
	config := shelf.Config{Dir: t.TempDir(), Memory: 64 << 20}
	worker := func() *cachedShop {
		responses := must(shelf.Open(config))
		t.Cleanup(responses.Close)
		c := newCachedShop(t, `{"default_ttl": "1h"}`, counting())
		c.workers[0].shelf = responses
		return c
	}
	reader, writer := worker(), worker()
	reader.want(http.StatusOK, "1", "fwd=uri-miss; stored", "GET /")
	reader.want(http.StatusOK, "1", "hit", "GET /")
	writer.want(http.StatusOK, "1", "fwd=method", "POST /")
	reader.want(http.StatusOK, "2", "fwd=uri-miss; stored", "GET /")
}
