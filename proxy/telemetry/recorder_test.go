package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"lintel/proxy/exchange"
)

func healthy(id string) (*exchange.Exchange, *Outcome) {
	x := &exchange.Exchange{ID: []byte(id), Peer: netip.MustParseAddr("2001:db8::1"), Answered: true, Sent: 10}
	x.Request = exchange.Request{Method: []byte("GET"), Version: "1.1"}
	x.Request.Header.Add([]byte("user-agent"), []byte("naïve \"agent\" \xff\u202e"))
	x.Response.Status = 200
	return x, &Outcome{Began: time.Now(), Host: []byte("shop.test"), Target: []byte("/a?b"), Tenant: "shop", Revision: 3}
}

func failed(id string, blame exchange.Blame) (*exchange.Exchange, *Outcome) {
	x, o := healthy(id)
	x.Response.Status = 502
	if blame != "" {
		x.Failure = &exchange.Failure{Blame: blame, Status: 502, Kind: "kind", Cause: errors.New("cause")}
	}
	return x, o
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func logTo(out io.Writer) *Recorder {
	return New(Config{AccessLog: out, Log: slog.New(slog.DiscardHandler)})
}

func finish(t *testing.T, r *Recorder) Counts {
	t.Helper()
	if err := r.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r.DrainCounts()
}

func TestRecordAllocatesNothing(t *testing.T) {
	for name, r := range map[string]*Recorder{"no log": New(Config{}), "log": logTo(io.Discard)} {
		x, o := healthy("id")
		if allocations := testing.AllocsPerRun(1000, func() { r.Record(x, o) }); allocations > 0 {
			t.Errorf("%s: %v allocations a request", name, allocations)
		}
		if counts := finish(t, r); counts.Requests[2][2][0] != 1001 || counts.DroppedLines != 0 {
			t.Errorf("%s: counted %+v", name, counts)
		}
	}
}

func TestAnyBytesMakeOnePrintableLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) })).Draw(t, "sent")
		sent = bytes.Repeat(sent, rapid.SampledFrom([]int{1, 1, 5000}).Draw(t, "times"))
		x, o := failed(string(sent), exchange.BlameProxy)
		x.Request.Method, x.Failure.Kind, x.Failure.Detail = sent, string(sent), string(sent)
		x.Request.Header = exchange.Header{{Name: []byte("User-Agent"), Value: sent}, {Name: []byte("Referer"), Value: sent}}
		o.Host, o.Target, o.Tenant, o.Route, o.Origin = sent, sent, string(sent), string(sent), string(sent)

		line := appendLine(nil, &ending{x: x, o: o, blame: exchange.BlameProxy})
		var got struct{ Method string }
		if err := json.Unmarshal(line, &got); err != nil || len(line) > MaxLineSize || !utf8.Valid(line) {
			t.Fatalf("%v in %d bytes: %q", err, len(line), line)
		}
		if i := bytes.IndexFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }); i != len(line)-1 {
			t.Fatalf("byte %d does not print: %q", i, line)
		}
		if utf8.Valid(sent) && len(sent) < maxTextSize/6 && got.Method != string(sent) {
			t.Fatalf("%q was read back as %q", sent, got.Method)
		}
	})
}

func TestCredentialsAreCutFromURLs(t *testing.T) {
	for url, want := range map[string]string{
		"https://ann:p@ss@shop.test/a@b": "https://shop.test/a@b",
		"ann:secret@shop.test":           "shop.test",
		"https://shop.test?to=a@b":       "https://shop.test?to=a@b",
		"/users/@ann":                    "/users/@ann",
		"":                               "",
	} {
		if scheme, rest := cutCredentials([]byte(url)); string(scheme)+string(rest) != want {
			t.Errorf("%q became %q + %q, want %q", url, scheme, rest, want)
		}
	}
}

func TestStuckLogDropsLinesAndCountsThem(t *testing.T) {
	var written bytes.Buffer
	unstuck := make(chan struct{})
	r := logTo(writerFunc(func(p []byte) (int, error) {
		<-unstuck
		return written.Write(p)
	}))
	const senders, each = 4, 5000
	var wg sync.WaitGroup
	for range senders {
		wg.Go(func() {
			x, o := healthy("id")
			for range each {
				r.Record(x, o)
			}
		})
	}
	wg.Wait()
	close(unstuck)
	dropped := int(finish(t, r).DroppedLines)
	if lines := strings.Count(written.String(), "\n"); dropped == 0 || lines+dropped != senders*each {
		t.Errorf("%d lines were written and %d dropped, of %d", lines, dropped, senders*each)
	}
}

func TestRefusedLinesAreCounted(t *testing.T) {
	r := logTo(writerFunc(func([]byte) (int, error) { return 0, errors.New("full") }))
	for range 3 {
		r.Record(healthy("id"))
	}
	if dropped := finish(t, r).DroppedLines; dropped != 3 {
		t.Errorf("%d lines were dropped, want 3", dropped)
	}
}

func TestAFloodPushesOutOnlyItsOwnSort(t *testing.T) {
	sorts := []exchange.Blame{"", exchange.BlameClient, exchange.BlameOrigin, exchange.BlameProxy}
	for _, flood := range sorts {
		r := New(Config{})
		for _, blame := range sorts {
			r.Record(failed("old "+string(blame), blame))
		}
		for i := range KeptFailures {
			r.Record(failed(strconv.Itoa(i), flood))
		}
		for _, blame := range sorts {
			if _, kept := r.Failed("old " + string(blame)); kept == (blame == flood) {
				t.Errorf("after a flood of %q, a failure of %q is kept: %v", flood, blame, kept)
			}
		}
		if _, kept := r.Failed("0"); !kept {
			t.Errorf("fewer than %d failures of %q are kept", KeptFailures, flood)
		}
	}
}

func TestARelayIsRecordedOnlyWhenItFails(t *testing.T) {
	for blame, want := range map[exchange.Blame]bool{"": false, exchange.BlameClient: false, exchange.BlameProxy: true} {
		r := New(Config{})
		x, o := failed("id", blame)
		o.Relayed = true
		r.Record(x, o)
		if _, kept := r.Failed("id"); kept != want || (r.DrainCounts() != Counts{}) != want {
			t.Errorf("blame %q: kept is %v, and both that and counted should be %v", blame, kept, want)
		}
	}
}
