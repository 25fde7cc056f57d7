package proxy

import (
	"io"
	"strings"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// deploy makes a document the live revision of a tenant.
func (r *rig) deploy(name, document string) store.Location {
	r.revision++
	l := must(r.store.Stage([][]byte{translate.Tenant(must(tenant.ParseAs(name, []byte(document))), r.revision)}))[0]
	r.commit(name, l)
	return l
}

func (r *rig) drain() (sum Tally) {
	for _, tally := range r.workers[0].DrainTallies() {
		sum.Add(tally)
	}
	return sum
}

// total closes the client, and sums all that has been counted.
func (r *rig) total(client *peer) Tally {
	client.Close()
	eventually(r.t, "the connections close", func() bool { return r.workers[0].Connections() == 0 })
	return r.drain()
}

// summary leaves out how long the waits were, which a busy machine changes.
type summary struct{ requests, errors, misses, waits uint64 }

func summarise(t Tally) summary {
	s := summary{requests: t.Requests, errors: t.Errors, misses: t.Misses}
	for _, n := range t.Waits {
		s.waits += n
	}
	return s
}

func emptyReply(status string) string {
	return "HTTP/1.1 " + status + " X\r\nContent-Length: 0\r\n\r\n"
}

func TestWhatAClientCanProvokeFromAnOriginIsAMiss(t *testing.T) {
	const last = "Connection: close"
	failed, missed := summary{1, 1, 0, 1}, summary{1, 0, 1, 1}
	for name, c := range map[string]struct {
		request, reply string
		stall          time.Duration
		want           summary
	}{
		"a 200":                    {request("GET", "/", last), plainOK, 0, summary{1, 0, 0, 1}},
		"a 500":                    {request("GET", "/", last), emptyReply("500"), 0, failed},
		"a 404":                    {request("GET", "/", last), emptyReply("404"), 0, missed},
		"an unknown method":        {request("BREW", "/", last), emptyReply("501"), 0, missed},
		"a huge head is dropped":   {request("GET", "/", last, "Cookie: "+strings.Repeat("a", usualHead)), "", 0, missed},
		"a slow body is dropped":   {request("PUT", "/", last, "Content-Length: 9"), "", 150 * time.Millisecond, missed},
		"a slow body gets a 500":   {request("PUT", "/", last, "Content-Length: 9"), emptyReply("500"), 150 * time.Millisecond, missed},
		"a loop":                   {request("GET", "/", last), emptyReply("508"), 0, failed},
		"a forged loop further on": {request("GET", "/", last, "CDN-Loop: lintel; node=other"), emptyReply("508"), 0, missed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, client, origin := scripted(t, c.request)
			origin.head()
			time.Sleep(c.stall)
			origin.send(c.reply)
			origin.Close()
			client.reply()
			equal(t, "tally", summarise(r.total(client)), c.want)
		})
	}
}

func TestOfLintelsOwnRefusalsOnlyAMissingRouteCounts(t *testing.T) {
	r := newRig(t, 1)
	r.deploy("shop", "{hosts: [shop.test], origins: ['"+deadOrigin(t)+"'], routes: [{paths: [/api/*]}]}")
	for _, c := range []struct {
		request string
		status  int
		want    summary
	}{
		{request("GET", "/gone"), 404, summary{1, 0, 1, 1}},
		{request("GET", "/api/", "CDN-Loop: "+r.workers[0].identity.loopPrefix+"shop"), 508, summary{}},
		{request("POST", "/api/", "Transfer-Encoding: chunked") + "zz\r\n", 400, summary{}},
		{request("POST", "/api/", "Content-Length: 1", "Content-Length: 2"), 400, summary{}},
		{get("other"), 404, summary{}},
	} {
		client := r.dial(0)
		equal(t, "status of "+c.request, client.ask(c.request).status, c.status)
		equal(t, "tally of "+c.request, summarise(r.total(client)), c.want)
	}
}

func TestAnUnansweredRequestShowsOnce(t *testing.T) {
	t.Parallel()
	r, client, origin := scripted(t, get("shop"))
	origin.head()
	var early Tally
	eventually(t, "the wait is counted", func() bool { early = r.drain(); return early != Tally{} })
	equal(t, "before the reply", early, Tally{Waits: [waitBuckets]uint64{waitBuckets - 1: 1}, Waited: early.Waited})
	equal(t, "its length is of the last class", waitOf(early.Waited).bucket, waitBuckets-1)
	origin.send(plainOK)
	client.reply()
	equal(t, "after it", r.total(client), Tally{Requests: 1})
}

func TestAClientThatGivesUpCountsOnlyAsAWait(t *testing.T) {
	r, client, origin := scripted(t, get("shop"))
	origin.head()
	equal(t, "tally", summarise(r.total(client)), summary{waits: 1})
}

func TestASlowUploadIsNoWait(t *testing.T) {
	t.Parallel()
	r, client, origin := scripted(t, request("PUT", "/", "Content-Length: 1"))
	origin.head()
	time.Sleep(1500 * time.Millisecond)
	client.send("a")
	must(io.ReadFull(origin.in, make([]byte, 1)))
	origin.send(plainOK)
	client.reply()
	tally := r.total(client)
	equal(t, "tally", summarise(tally), summary{1, 0, 0, 1})
	equal(t, "long waits", tally.Waits[waitBuckets-1], 0)
}

func TestWaitBuckets(t *testing.T) {
	for ms, bucket := range map[int]uint8{0: 0, 25: 0, 26: 1, 100: 2, 101: 3, 800: 5, 801: 6, 1e6: 6} {
		wait := time.Duration(ms) * time.Millisecond
		equal(t, "the bucket of "+wait.String(), waitOf(wait).bucket, bucket)
	}
}
