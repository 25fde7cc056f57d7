package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"lintel/proxy/share"
)

// cramped returns a worker with little of one room, a scripted origin for shop, and a tenant named other.
func cramped(t *testing.T, room share.Cause, bound int) (*rig, *scriptedOrigin) {
	r, o := newRig(t, 1, func(s *settings) { s.bounds.Room[room] = bound }), newScriptedOrigin(t)
	r.put("shop", o.url)
	r.put("other", namedOrigin(t, "other"))
	return r, o
}

// stall sends shop a request, and returns once its origin has that.
func (r *rig) stall(o *scriptedOrigin) (client, origin *peer) {
	client = r.dial(0)
	client.send(get("shop"))
	origin = o.accept()
	origin.head()
	return client, origin
}

func wantShed(t *testing.T, got reply, cause share.Cause) {
	t.Helper()
	wantFailure(t, got, http.StatusServiceUnavailable, "connection_limit_reached")
	equal(t, "Retry-After", got.header.Get("Retry-After"), "2")
	equal(t, "the cause is named in "+got.body, strings.Contains(got.body, "share of "+share.Causes[cause]), true)
}

func TestTheOldestRequestOfTheHeaviestTenantGivesWay(t *testing.T) {
	for room, bound := range map[share.Cause]int{share.Requests: 3, share.Memory: 3*turnMemory + 1000} {
		r, o := cramped(t, room, bound)
		oldest, itsOrigin := r.stall(o)
		next, nextOrigin := r.stall(o)
		r.stall(o)
		equal(t, "the other tenant's reply", r.dial(0).ask(get("other")).body, "other")
		wantShed(t, oldest.reply(), room)
		itsOrigin.expectEnd()
		nextOrigin.send(emptyReply("200 OK"))
		equal(t, "the next request's status", next.reply().status, http.StatusOK)
		equal(t, "errors that a rollout would see", r.drain().Errors, 0)
	}
}

func TestARequestWaitsForRoomAndIsShedIfNoneComes(t *testing.T) {
	t.Parallel()
	r, o := cramped(t, share.Requests, 1)
	_, origin := r.stall(o)
	second := r.dial(0)
	second.send(get("shop"))
	eventually(t, "the worker is strained", func() bool { return r.workers[0].Pressure() != share.Calm })
	origin.send(emptyReply("200 OK"))
	origin.head()
	wantShed(t, r.dial(0).ask(get("shop")), share.Requests)
	origin.send(emptyReply("200 OK"))
	equal(t, "the status of the one that waited", second.reply().status, http.StatusOK)
}

func TestAReplyThatHasBegunIsCutShort(t *testing.T) {
	r, o := cramped(t, share.Requests, 2)
	client, origin := r.stall(o)
	origin.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")
	client.head()
	client.expect("part")
	r.stall(o)
	equal(t, "the other tenant's reply", r.dial(0).ask(get("other")).body, "other")
	client.expectEnd()
	origin.expectEnd()
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	r, _ := cramped(t, share.Connections, 3)
	r.put("shop", namedOrigin(t, "shop"))
	first := r.dial(0)
	first.ask(get("other"))
	idlest := r.dial(0)
	idlest.ask(get("shop"))
	for range 20 {
		equal(t, "a newer connection's reply", r.dial(0).ask(get("shop")).body, "shop")
	}
	idlest.expectEnd()
	equal(t, "the oldest connection's reply", first.ask(get("other")).body, "other")
}

func TestTheOldestHandshakeMakesRoom(t *testing.T) {
	r, _ := cramped(t, share.Arrivals, 2)
	oldest := r.dialHTTPS()
	r.dialHTTPS()
	equal(t, "a reply", r.dial(0).ask(get("other")).body, "other")
	oldest.expectEnd()
}

func TestASlowHeadCountsAsMemory(t *testing.T) {
	r, _ := cramped(t, share.Memory, 2*turnMemory+1000)
	r.put("shop", namedOrigin(t, "shop"))
	slow := r.dial(0)
	slow.ask(get("shop"))
	slow.send("GET / HTTP/1.1\r\n")
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = io.Copy(io.Discard, slow)
	}()
	for visitor := r.dial(0); ; {
		equal(t, "the other tenant's reply", visitor.ask(get("other")).body, "other")
		select {
		case <-closed:
			return
		default:
		}
	}
}

func TestWhatAStreamBuffersCountsAsMemory(t *testing.T) {
	r, o := cramped(t, share.Memory, turnMemory+streamMemory+1000)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	body, upload := io.Pipe()
	defer upload.Close()
	go func() {
		o.accept()
		_, _ = upload.Write(make([]byte, 1<<20))
	}()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.addresses[0], body))
	request.Host = "shop.test"
	got, err := transport.RoundTrip(request)
	check(t, err)
	defer got.Body.Close()
	wantShed(t, reply{status: got.StatusCode, header: got.Header, body: string(must(io.ReadAll(got.Body)))}, share.Memory)
}
