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

// explain answers a failed exchange. The reply quotes nothing that the client or the origin sent.
func explain(p *passage) {
	// A body that has all come need not cost the connection.
	for body := p.Request.Body; body != nil && body.Ready(); {
		if _, err := body.Next(); err != nil {
			break
		}
	}

	f, r := p.Failure, &p.Response
	r.Reset()
	p.page.Rest = fmt.Appendf(nil, "%d %s: %s.\nRequest id: %s\n", f.Status, http.StatusText(f.Status), f.Detail, p.ID)
	r.Status, r.Length, r.Body = f.Status, int64(len(p.page.Rest)), &p.page
	r.Header.Add(p.Text("Content-Type"), p.Text("text/plain; charset=utf-8"))
	r.Header.Add(p.Text("Cache-Control"), p.Text("no-store"))
	r.Header.Add(p.Text("Proxy-Status"), fmt.Appendf(nil, "%s; error=%s; details=%q", product, f.Kind, f.Detail))
	stamp(p)
	_ = p.Client.Respond(&p.Exchange) // the exchange has failed already
}
