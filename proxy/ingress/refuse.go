package ingress

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// lingerTimeout is how long a refused client's bytes are read and dropped.
	// Closing with some unread sends a reset, which can overtake the answer.
	lingerTimeout = time.Second
	// warnInterval is the least time between two warnings of one kind.
	warnInterval = 10 * time.Second

	unavailableHead = "HTTP/1.1 503 Service Unavailable\r\n" +
		"Proxy-Status: lintel; error=%s; details=%q\r\n" +
		"Retry-After: 1\r\n" +
		"Content-Type: text/plain; charset=utf-8\r\n" +
		"Content-Length: %d\r\n" +
		"Connection: close\r\n\r\n"
	// internalErrorAlert is all that can be said in TLS without the tenant's key.
	internalErrorAlert = "\x15\x03\x03\x00\x02\x02\x50"
)

// refuse tells a client that no worker took its connection.
func (i *Ingress) refuse(c *client) { i.refuseFor(c, "proxy_internal_error", "no worker is available") }

// refuseFor takes an error type of RFC 9209, and a clause.
func (i *Ingress) refuseFor(c *client, kind, why string) {
	body := strings.ToUpper(why[:1]) + why[1:] + ".\n"
	head := fmt.Sprintf(unavailableHead, kind, why, len(body))
	answer := head + body
	switch {
	case c.tls:
		answer = internalErrorAlert
	case bytes.HasPrefix(c.preread, []byte("HEAD ")):
		answer = head
	}
	c.preread = nil

	go func() {
		defer c.Release()
		if count, due := i.refusals.note(); due {
			i.config.Log.Warn("refusing connections: "+why, "connections", count)
		}
		// Nothing has been written yet, so the socket has room.
		_, _ = syscall.Write(c.fd, []byte(answer))
		_ = syscall.Shutdown(c.fd, syscall.SHUT_WR)

		seat := i.lobby.enter(c.pollable(), lingerTimeout)
		defer i.lobby.leave(seat)
		_, _ = io.Copy(io.Discard, c.file)
	}()
}

// throttle counts events that are too many to log one by one.
type throttle struct {
	mu     sync.Mutex
	count  int
	logged time.Time
}

// note says whether to log now, and how many events that line stands for.
func (t *throttle) note() (count int, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	if time.Since(t.logged) < warnInterval {
		return 0, false
	}
	count, t.count, t.logged = t.count, 0, time.Now()
	return count, true
}
