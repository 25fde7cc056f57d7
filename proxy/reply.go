package proxy

import (
	"fmt"
	"net/http"
	"time"
)

// stamp adds what every final reply carries.
func stamp(p *passage) {
	h := &p.Response.Header
	h.Delete(requestIDField)
	h.Add(p.Text(requestIDField), p.ID)
	if _, ok := h.Get("Date"); !ok {
		date := p.Keep(time.Now().UTC().AppendFormat(p.Scratch(), http.TimeFormat))
		h.Add(p.Text("Date"), date)
	}
}

// discardBody reads a body that has all come, which then need not cost the connection.
func (p *passage) discardBody() {
	for body := p.Request.Body; body != nil && body.Ready(); {
		if _, err := body.Next(); err != nil {
			break
		}
	}
}

// replyItself prepares a reply that comes from no origin.
func (p *passage) replyItself(status int, text []byte) {
	p.discardBody()
	r := &p.Response
	r.Reset()
	r.Status, r.Length = status, int64(len(text))
	if len(text) > 0 {
		p.page.Rest, r.Body = text, &p.page
		r.Header.Add(p.Text("Content-Type"), p.Text("text/plain; charset=utf-8"))
	}
}

// explain answers a failed exchange. Unless it is a tenant's block page, the reply quotes nothing that the client or the origin sent.
func explain(p *passage) {
	f, h := p.Failure, &p.Response.Header
	p.replyItself(f.Status, fmt.Appendf(nil, "%d %s: %s.\nRequest id: %s\n", f.Status, http.StatusText(f.Status), f.Detail, p.ID))
	if b := p.blockPage; b != nil && b.contentType != "" {
		p.replyItself(f.Status, b.page)
		h.Delete("Content-Type")
		h.Add(p.Text("Content-Type"), p.Text(b.contentType))
	}
	h.Add(p.Text("Cache-Control"), p.Text("no-store"))
	h.Add(p.Text("Proxy-Status"), fmt.Appendf(nil, "%s; error=%s; details=%q", product, f.Kind, f.Detail))
	if f.RetryAfter > 0 {
		h.Add(p.Text("Retry-After"), fmt.Appendf(nil, "%d", int64((f.RetryAfter+time.Second-1)/time.Second)))
	}
	p.addCacheStatus()
	stamp(p)
	_ = p.Client.Respond(&p.Exchange) // the exchange has failed already
}
