package httpcache

import (
	"bytes"
	"net/http"
	"slices"

	"lintel/proxy/exchange"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/origin"
)

// maxHead leaves room in a record for a part, and for the record's own fields.
const maxHead = shelf.MaxRecord - partSize - 1<<10

// describe makes an object, without a body, of the head of an answer. It shares no memory with h, and
// reports whether other clients may be given it.
func (v *Visit) describe(status int, reason []byte, h exchange.Header) (o record, shareable bool) {
	d, targeted := governing(h)
	date, dated := parseDate(valueOf(h, "Date"))
	if !dated {
		date = v.now
	}
	o = record{
		kind: objectKind, status: status, reason: bytes.Clone(reason),
		received: v.now.UnixNano(), born: v.now.Add(-ageOnArrival(h, date, v.asked, v.now)).UnixNano(),
		lifetime: statedLifetime(h, d, targeted, date),
		stamp:    v.stamp.AppendTo(nil), tags: []byte(v.resource.Author.tags),
		etag: bytes.Clone(valueOf(h, "ETag")), modified: bytes.Clone(valueOf(h, "Last-Modified")),
	}
	if d.public || d.mustRevalidate || d.sharedMaxAge != unstated {
		o.traits |= public
	}
	if d.noCache {
		o.traits |= alwaysValidate
	} else if !d.mustRevalidate && !d.proxyRevalidate {
		o.whileRevalidating, o.ifError = max(d.whileRevalidating, 0), max(d.ifError, 0)
	}
	setsCookie := o.takeFields(h)
	if _, has := h.Get("Date"); !has {
		o.shown = o.shown.with([]byte("Date"), v.now.UTC().AppendFormat(nil, http.TimeFormat))
	}
	var selectable bool
	o.vary, selectable = varyOf(h, v.x.Request.Header)

	forbidden := d.noStore || d.private || setsCookie || v.request.credentials && !o.has(public) ||
		d.mustUnderstand && http.StatusText(status) == ""
	return o, !forbidden && selectable && storableStatus(status) && !isStream(valueOf(h, "Content-Type")) && len(o.head()) <= maxHead
}

func (r *record) takeFields(h exchange.Header) (setsCookie bool) {
	for _, f := range h {
		switch {
		case isCookie(f):
			setsCookie = setsCookie || !origin.IsAffinityCookie(f.Value)
		case isOneOf(f.Name, "Age", "X-Request-Id", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization"):
		case isForCache(f):
			r.hidden = r.hidden.with(f.Name, f.Value)
			if !exchange.EqualFold(f.Name, surrogateControl) {
				r.tags = append(append(r.tags, f.Value...), ',')
			}
		default:
			r.shown = r.shown.with(f.Name, f.Value)
		}
	}
	return setsCookie
}

func isCookie(f exchange.Field) bool { return isOneOf(f.Name, "Set-Cookie", "Set-Cookie2") }

func isForCache(f exchange.Field) bool {
	return isOneOf(f.Name, "Cache-Tag", "Surrogate-Key", surrogateControl)
}

// storableStatus leaves out those that answer a request's conditions, and not its target.
func storableStatus(status int) bool {
	switch status {
	case http.StatusPartialContent, http.StatusNotModified, http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable,
		http.StatusProxyAuthRequired, http.StatusPreconditionRequired, http.StatusTooManyRequests,
		http.StatusRequestHeaderFieldsTooLarge, http.StatusNetworkAuthenticationRequired:
		return false
	}
	return status >= http.StatusOK
}

func isStream(mediaType []byte) bool {
	return hasPrefixFold(mediaType, "text/event-stream") || hasPrefixFold(mediaType, "application/grpc") ||
		hasPrefixFold(mediaType, "multipart/x-mixed-replace")
}

// updatedBy returns r's header with the fields of a 304 in place of its own, but for those that its bytes depend on.
func (r *record) updatedBy(news exchange.Header) exchange.Header {
	news = slices.Clone(news)
	news.DeleteFunc(func(f exchange.Field) bool {
		return isOneOf(f.Name, "ETag", "Content-Encoding", "Content-Range", "Content-MD5", "Content-Digest")
	})
	replaced := map[string]bool{"date": true}
	for _, f := range news {
		replaced[string(bytes.ToLower(f.Name))] = true
	}
	var h exchange.Header
	r.shown.addTo(&h)
	r.hidden.addTo(&h)
	h.DeleteFunc(func(f exchange.Field) bool { return replaced[string(bytes.ToLower(f.Name))] })
	return append(h, news...)
}

// strongValidator returns what If-Range may say of an answer, or nil (RFC 9110, 13.1.5).
func strongValidator(h exchange.Header) []byte {
	if etag, has := h.Get("ETag"); has {
		if bytes.HasPrefix(etag, []byte(`"`)) {
			return etag
		}
		return nil
	}
	modified := valueOf(h, "Last-Modified")
	at, ok := parseDate(modified)
	if date, dated := parseDate(valueOf(h, "Date")); ok && dated && date.After(at) {
		return modified
	}
	return nil
}
