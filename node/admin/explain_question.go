package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lintel/proxy"
)

// parseQuestion reads the request that is to be explained, but for its tenant.
func parseQuestion(r *http.Request) (q proxy.Question, err error) {
	query := r.URL.Query()
	u, err := url.Parse(query.Get("url"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.RawQuery, " ") {
		return q, badQuery(fmt.Sprintf("url is such as https://shop.example.com/cart?id=7, not %.200q", query.Get("url")))
	}
	q = proxy.Question{TLS: u.Scheme == "https", Method: cmp.Or(query.Get("method"), http.MethodGet), Authority: u.Host, Target: u.RequestURI()}
	if !httpguts.ValidHeaderFieldName(q.Method) { // both are tokens
		return q, badQuery(fmt.Sprintf("method is such as POST, not %.40q", q.Method))
	}
	for _, line := range query["header"] {
		name, value, ok := strings.Cut(line, ":")
		switch value = strings.Trim(value, " \t"); {
		case !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return q, badQuery(fmt.Sprintf(`a header is such as "Accept: text/html", not %.200q`, line))
		case strings.EqualFold(name, "Host"):
			q.Authority = value
		default:
			q.Header = append(q.Header, [2]string{name, value})
		}
	}
	var ok bool
	if q.Host, ok = lookupSpelling(q.Authority); !ok || strings.HasPrefix(q.Host, "*") {
		return q, fail(http.StatusBadRequest, "invalid_host", "%.300q is not a host name or an IP address", q.Authority)
	}
	if !query.Has("client") {
		caller, _ := netip.ParseAddrPort(r.RemoteAddr)
		q.Client = caller.Addr()
	} else if q.Client, err = netip.ParseAddr(query.Get("client")); err != nil {
		return q, badQuery(fmt.Sprintf("client is an IP address, not %.60q", query.Get("client")))
	}
	q.Client = q.Client.Unmap().WithZone("")
	return q, nil
}
