package proxy

import (
	"context"
	"fmt"
	"io"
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

func TestTimeoutIsASilenceNotATotal(t *testing.T) {
	t.Parallel()
	const steps, pause = 12, 100 * time.Millisecond
	_, client, origin := scripted(t, request("PUT", "/", fmt.Sprint("Content-Length: ", steps)), func(s *settings) {
		s.client.Silence = 9 * pause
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

func TestAClientMayBeSilentWhileItsReplyMoves(t *testing.T) {
	t.Parallel()
	const steps, pause = 25, 100 * time.Millisecond
	_, client, origin := scripted(t, request("PUT", "/", "Content-Length: 2")+"a", func(s *settings) { s.client.Silence = 9 * pause })
	origin.head()
	origin.expect("a")
	origin.send(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", steps+1))
	client.head()
	for range steps {
		time.Sleep(pause)
		origin.send("x")
		client.expect("x")
	}
	client.send("b")
	origin.expect("b")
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
	slot := r.slot("shop")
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
