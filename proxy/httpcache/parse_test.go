package httpcache

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
)

func TestRangeOfTenBytes(t *testing.T) {
	for value, want := range map[string]span{
		"bytes=0-0": {0, 1}, "Bytes=3-": {3, 10}, "bytes=-4": {6, 10}, "bytes=-40": {0, 10}, "bytes=8-99999999999999999999999": {8, 10},
		"bytes=10-": {10, 10}, "bytes=-0": {maxOffset, 10},
	} {
		if got, ok := parseRange([]byte(value)); !ok || got.within(10) != want {
			t.Errorf("%s: got %v, %v; want %v", value, got.within(10), ok, want)
		}
	}
	for _, value := range []string{"", "bytes=", "bytes=-", "bytes=3", "bytes=4-3", "bytes=0-1,3-4", "bytes=--1", "bytes=+1-2", "pages=1-2"} {
		if got, ok := parseRange([]byte(value)); ok {
			t.Errorf("%q was read as %v", value, got)
		}
	}
}

func TestClientCertificateIsACredential(t *testing.T) {
	if !requestOf(&exchange.Request{Header: exchange.Header{{Name: []byte("Client-Cert"), Value: []byte(":YQ==:")}}}).credentials {
		t.Error("the answer to its request would be shared")
	}
}

func TestOverrideChangesOnlyWhatItSays(t *testing.T) {
	route := Policy{present: true, enabled: setting[bool]{true, true}, ttl: ttlOf(int64(time.Hour)), query: fb.QueryModeNone}
	instant := Policy{present: true, ttl: ttlOf(0)}
	off := Policy{present: true, enabled: setting[bool]{false, true}}
	if got := route.With(instant); !got.Enabled() || got.ttl != instant.ttl || got.query != fb.QueryModeNone {
		t.Errorf("got %+v", got)
	}
	if route.With(off).With(instant).Enabled() || !(Policy{}).With(instant).Enabled() || (Policy{}).Enabled() {
		t.Error("a section must enable caching, unless one has said otherwise")
	}
}

func TestRecordReadsBackWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := func(name string) []byte { return rapid.SliceOf(rapid.Byte()).Draw(t, name) }
		r := record{
			kind: objectKind, id: rapid.Uint64().Draw(t, "id"), born: rapid.Int64().Draw(t, "born"), lifetime: unstated,
			tags: text("tags"), etag: text("etag"), shown: fields(nil).with(text("name"), text("value")), body: text("body"),
		}
		r.length = int64(len(r.body))
		stored := append(r.head(), r.body...)
		var got record
		if !got.read(stored) || got.id != r.id || got.born != r.born || !bytes.Equal(append(got.head(), got.body...), stored) {
			t.Fatalf("got %+v, want %+v", got, r)
		}
		if cut := rapid.IntRange(0, len(stored)-1).Draw(t, "cut"); got.read(stored[:cut]) {
			t.Fatalf("%d of %d bytes were taken for a record", cut, len(stored))
		}
	})
}
