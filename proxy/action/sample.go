package action

import (
	"maps"
	"slices"

	"lintel/proxy/exchange"
)

// Exchange makes up one that the event could describe, to show on it what a script's Changes do.
func (e *Event) Exchange() *exchange.Exchange {
	x := new(exchange.Exchange)
	x.Request.Method, x.Request.Target = []byte(e.Request.Method), []byte(e.Request.URI)
	if e.Request.QueryString != "" {
		x.Request.Target = []byte(e.Request.URI + "?" + e.Request.QueryString)
	}
	x.Request.Header = headerOf(e.Request.Headers)
	if e.HookPoint == AtResponse {
		x.Response.Status, x.Response.Header = e.Response.Code, headerOf(e.Response.Headers)
		for _, cookie := range e.Response.Cookies {
			x.Response.Header.Add([]byte(setCookie), []byte(cookie))
		}
	}
	return x
}

func headerOf(values map[string]string) (h exchange.Header) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		h.Add([]byte(name), []byte(values[name]))
	}
	return h
}
