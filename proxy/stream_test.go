package proxy

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	chunkedOK = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
)

func upgrade() string {
	return request("GET", "/", "Connection: keep-alive, Upgrade", "Upgrade: websocket")
}

func TestEventsAndUploadFlowAtOnce(t *testing.T) {
	_, client, origin := scripted(t, request("POST", "/", "Transfer-Encoding: chunked"))
	origin.head()
	origin.send(chunkedOK)
	client.head()
	for i := range 3 {
		chunk := fmt.Sprintf("7\r\ndata: %d\r\n", i)
		client.send(chunk)
		origin.expect(chunk)
		origin.send(chunk)
		client.expect(chunk)
	}
	client.send("0\r\n\r\n")
	origin.expect("0\r\n\r\n")
	origin.send("0\r\n\r\n")
	client.expect("0\r\n\r\n")
}

func TestLargeBodiesArriveIntact(t *testing.T) {
	content := make([]byte, 8<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	r := shop(t, httpOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		got := must(io.ReadAll(r.Body))
		if r.ContentLength > 0 {
			w.Header().Set("Content-Length", fmt.Sprint(len(got)))
		}
		_, _ = w.Write(got)
	}))
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	for _, length := range []int64{int64(len(content)), -1, int64(len(content))} {
		put := must(http.NewRequest(http.MethodPut, "http://"+r.addresses[0], bytes.NewReader(content)))
		put.Host, put.ContentLength = "shop.test", length
		response, err := transport.RoundTrip(put)
		check(t, err)
		got := must(io.ReadAll(response.Body))
		response.Body.Close()
		equal(t, "checksum", crc32.ChecksumIEEE(got), crc32.ChecksumIEEE(content))
		equal(t, "closes", response.Close, false)
	}
}

func TestExpectContinue(t *testing.T) {
	put := request("PUT", "/", "Content-Length: 4", "Expect: 100-continue")
	for name, interim := range map[string]string{"agreed": "HTTP/1.1 100 Continue\r\n\r\n", "ignored": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, client, origin := scripted(t, put)
			equal(t, "Expect is passed on", strings.Contains(origin.head(), "Expect: 100-continue"), true)
			origin.send(interim)
			client.expect("HTTP/1.1 100 Continue\r\n\r\n")
			client.send("body")
			origin.expect("body")
			origin.send("HTTP/1.1 100 Continue\r\n\r\n" + plainOK)
			got := client.reply()
			equal(t, "body", got.body, "ok")
			equal(t, "closes", got.closes, false)
		})
	}
	t.Run("refused", func(t *testing.T) {
		_, client, origin := scripted(t, put)
		origin.head()
		origin.send("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
		equal(t, "status", client.reply().status, 401)
		client.expectEnd()
		origin.expectEnd()
	})
}

func TestEarlyReplyReachesAClientThatSendsEverythingFirst(t *testing.T) {
	const size = 32 << 20
	r, client, origin := scripted(t, request("PUT", "/", fmt.Sprint("Content-Length: ", size)))
	sent := make(chan error)
	go func() {
		_, err := client.Write(make([]byte, size))
		sent <- err
	}()
	origin.head()
	origin.send("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
	check(t, await(t, "the upload ends", sent))
	equal(t, "status", client.reply().status, 413)
	client.expectEnd()
	client.Close()
	r.wantTally(1, 0)
}

func TestClientThatLeavesCancelsTheOrigin(t *testing.T) {
	for name, c := range map[string]struct{ request, reply string }{
		"before the reply": {get("shop"), ""},
		"during the reply": {get("shop"), chunkedOK},
		"during a splice":  {get("shop"), "HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n"},
		"during an upload": {request("PUT", "/", "Content-Length: 9999999"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, client, origin := scripted(t, c.request)
			origin.head()
			if origin.send(c.reply); c.reply != "" {
				client.head()
			}
			client.Close()
			origin.expectEnd()
			r.wantTally(0, 0)
		})
	}
}

func TestWatchingKeepsAPipelinedRequest(t *testing.T) {
	_, client, origin := scripted(t, get("shop"))
	origin.head()
	client.send(request("GET", "/next"))
	time.Sleep(400 * time.Millisecond) // the origin's silence, which starts the watch
	origin.send(plainOK)
	equal(t, "first reply", client.reply().body, "ok")
	origin.expect("GET /next ")
	origin.head()
	origin.send(plainOK)
	equal(t, "second reply", client.reply().body, "ok")
}

func TestTimeoutIsASilenceNotATotal(t *testing.T) {
	t.Parallel()
	const steps, pause = 12, 100 * time.Millisecond
	_, client, origin := scripted(t, request("PUT", "/", fmt.Sprint("Content-Length: ", steps)), func(s *settings) {
		s.originSilence, s.client.Silence = 9*pause, 9*pause
	})
	origin.head()
	trickle := func(from, to *peer) {
		for range steps {
			time.Sleep(pause)
			from.send("x")
			to.expect("x")
		}
	}
	trickle(client, origin)
	origin.send(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", steps))
	client.head()
	trickle(origin, client)
}

func TestSlowClientsAreCutOff(t *testing.T) {
	t.Parallel()
	const brief = 200 * time.Millisecond
	t.Run("head", func(t *testing.T) {
		client := newRig(t, 1, func(s *settings) { s.client.Head = 5 * brief }).dial(0)
		client.send("GET / HTTP/1.1\r\n")
		go func() {
			for err := error(nil); err == nil; _, err = io.WriteString(client, "A: b\r\n") {
				time.Sleep(brief / 4)
			}
		}()
		equal(t, "status", client.reply().status, 408)
	})
	t.Run("body", func(t *testing.T) {
		r, client, _ := scripted(t, request("PUT", "/", "Content-Length: 2")+"x", func(s *settings) { s.client.Silence = brief })
		equal(t, "status", client.reply().status, 408)
		client.Close()
		r.wantTally(0, 0)
	})
	t.Run("reading", func(t *testing.T) {
		r, _, origin := scripted(t, get("shop"), func(s *settings) { s.client.Silence = brief })
		origin.send("HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n")
		for err, piece := error(nil), make([]byte, 1<<20); err == nil; {
			_, err = origin.Write(piece)
		}
		r.wantTally(0, 0)
	})
	t.Run("idle", func(t *testing.T) {
		client := newRig(t, 1, func(s *settings) { s.client.Idle = brief }).dial(0)
		equal(t, "closes", client.ask(get("shop")).closes, false)
		client.expectEnd()
	})
	t.Run("tunnel", func(t *testing.T) {
		_, client, origin := scripted(t, upgrade(), func(s *settings) { s.client.Tunnel = brief })
		origin.head()
		origin.send(switching)
		client.head()
		client.expectEnd()
		origin.expectEnd()
	})
}

func TestTunnelOutlivesItsRevision(t *testing.T) {
	r, client, origin := scripted(t, upgrade()+"early")
	equal(t, "the offer is passed on", strings.Contains(origin.head(), "Connection: Upgrade\r\nUpgrade: websocket\r\n"), true)
	slot := r.slot(0, "shop")
	origin.send(switching + "hello")
	equal(t, "the switch is passed on", strings.HasSuffix(client.head(), "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"), true)
	client.expect("hello")
	origin.expect("early")

	r.commit("shop", 0)
	r.workers[0].Sweep()
	equal(t, "holders of the revision", slot.holders.Load(), 0)

	client.send("ping")
	check(t, client.CloseWrite())
	origin.expect("ping")
	origin.expectEnd()
	origin.send("pong")
	origin.Close()
	client.expect("pong")
	client.expectEnd()
	r.wantTally(1, 0)
}

func TestUpgradeToH2CIsNotPassedOn(t *testing.T) {
	_, client, origin := scripted(t, request("GET", "/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA"))
	equal(t, "the offer is passed on", strings.Contains(origin.head(), "Upgrade"), false)
	origin.send(switching)
	equal(t, "status", client.reply().status, 502)
}

func TestShutdownDrains(t *testing.T) {
	r, busy, origin := scripted(t, get("shop"))
	origin.head()
	idle := r.dial(0)
	idle.ask(get("other"))

	done := make(chan error)
	go func() { done <- r.workers[0].Shutdown(context.Background()) }()
	idle.expectEnd()
	r.workers[0].Connections() // waits for the lock, which Shutdown holds until it has told every connection
	origin.send(plainOK)
	got := busy.reply()
	equal(t, "body", got.body, "ok")
	equal(t, "closes", got.closes, true)
	busy.Close()
	check(t, await(t, "Shutdown returns", done))
	origin.expectEnd()
}

func TestShutdownOutOfTimeClosesEverything(t *testing.T) {
	r, client, origin := scripted(t, get("shop"))
	origin.head()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	equal(t, "error", r.workers[0].Shutdown(ctx), context.Canceled)
	client.expectEnd()
	origin.expectEnd()
}
