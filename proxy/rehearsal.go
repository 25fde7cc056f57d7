package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"lintel/cache/store"
	"lintel/proxy/exchange"
	"lintel/proxy/route"
	"lintel/proxy/waf/managed"
)

const standInReply = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"

// Stage rehearses one tenant after another, with the same buffers.
type Stage struct{ server *Server }

// NewStage returns a stage that injects no fault.
func NewStage() Stage {
	return Stage{newStage(Config{Log: slog.New(slog.DiscardHandler)}, defaultSettings())}
}

func newStage(config Config, settings settings) *Server {
	s := newServer(config, settings)
	s.firewalls.kept = map[int]*managed.Engine{}
	return s
}

// Rehearse does with a translated tenant what a worker will: it loads it, runs sample requests through
// it, and releases it. It opens no socket.
func (stage Stage) Rehearse(flat []byte) error {
	s := stage.server
	r, err := s.compile(flat)
	if err != nil {
		return err
	}
	defer r.release()
	return s.rehearse(r)
}

// Rehearsals lends use a function that is like Load, but releases each revision at once, and leaves
// nothing of it in the worker's pools.
func (s *Server) Rehearsals(use func(rehearse func(store.Location) error)) {
	s.config.Cache.Burst(func(cache *store.Reader) {
		stage := newStage(Config{
			Cache: cache, Vault: s.config.Vault, AllowFaults: s.config.AllowFaults, Witness: s.config.Witness, Log: slog.New(slog.DiscardHandler),
		}, s.settings)
		defer stage.firewalls.releaseKept()
		use(func(l store.Location) error { return s.rehearseOn(stage, l) })
	})
}

func (s *Server) rehearseOn(stage *Server, l store.Location) error {
	slot, err := stage.revisions.hold(l)
	if err != nil {
		return err
	}
	a := assembly{own: slot}
	err = stage.rehearseSlot(s, &a)
	a.release()
	stage.revisions.clear()
	return err
}

// rehearseSlot rehearses a tenant with what it uses, and a shared thing alone.
func (s *Server) rehearseSlot(worker *Server, a *assembly) error {
	if !a.own.revision.hasPhases() {
		return nil // to load it was to check all of it
	}
	if !a.own.revision.shared {
		if err := s.assembleFrom(worker, a); err != nil {
			return err
		}
	}
	return s.rehearse(a.whole())
}

// rehearse runs sample requests through r to a stand-in for its origins. They are not counted.
func (s *Server) rehearse(r *revision) error {
	mark := r.enter()
	err := s.runSamples(r)
	mark.Leave()
	return err
}

func (s *Server) runSamples(r *revision) error {
	standIn := s.origins.StandIn(func(context.Context) (net.Conn, error) {
		return &standInConn{reply: strings.NewReader(standInReply)}, nil
	})
	from := caller{peer: netip.IPv6Loopback()}
	for i, sample := range r.routes.Samples() {
		methods := []string{http.MethodGet, http.MethodPost}
		if i > 0 {
			methods = methods[:1]
		}
		for _, method := range methods {
			p := s.newPassage(&from)
			p.Client, p.revision, p.standIn = sampleClient{}, r, standIn
			writeSample(p, method, sample)
			s.identify(p)
			s.answer(p)
			failure := p.Failure
			if p.state != nil && p.state.refusedByRules {
				failure = nil // a sample lacks the headers and arguments that a rule may count on
			}
			s.recycle(p)
			if failure != nil {
				return fmt.Errorf("a sample %s of %s failed: %s", method, sample.Target, failure.Detail)
			}
		}
	}
	return nil
}

func writeSample(p *passage, method string, sample route.Sample) {
	r := &p.Request
	r.Method, r.Target, r.Version = p.Text(method), p.Text(sample.Target), "1.1"
	r.Authority = p.Text(sample.Host)
	p.host, p.TLS = r.Authority, sample.TLS
	r.Header.Add(p.Text("User-Agent"), p.Text(product))
	if method == http.MethodPost {
		form := p.Text("sample=1")
		r.Header.Add(p.Text("Content-Type"), p.Text("application/x-www-form-urlencoded"))
		r.Length, r.Body = int64(len(form)), &exchange.BytesBody{Rest: form}
	}
}

// sampleClient reads a reply to its end, and never leaves.
type sampleClient struct{}

func (sampleClient) Inform(*exchange.Response) error { return nil }
func (sampleClient) Watch(func()) (stop func())      { return func() {} }
func (sampleClient) Join(origin exchange.Tunnel)     { origin.Abort() }

func (sampleClient) Respond(x *exchange.Exchange) error {
	x.Answered = true
	for x.Response.Body != nil {
		if _, err := x.Response.Body.Next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return &exchange.BodyError{Err: err}
		}
	}
	return nil
}

// standInConn is an origin that answers anything, and never waits. So however busy the machine is, no
// timeout can be held against a revision.
type standInConn struct{ reply *strings.Reader }

func (c *standInConn) Read(p []byte) (int, error)     { return c.reply.Read(p) }
func (*standInConn) Write(p []byte) (int, error)      { return len(p), nil }
func (*standInConn) Close() error                     { return nil }
func (*standInConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*standInConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*standInConn) SetDeadline(time.Time) error      { return nil }
func (*standInConn) SetReadDeadline(time.Time) error  { return nil }
func (*standInConn) SetWriteDeadline(time.Time) error { return nil }
