package httpcache

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/telemetry"
)

// forward asks the origin, and stores the answer if it may.
func (v *Visit) forward() {
	x := v.x
	question := slices.Clone(x.Request.Header)
	validates := v.found && v.object.canBeValidated()
	if validates {
		question.DeleteFunc(isCondition)
		addUnlessEmpty(&question, "If-None-Match", v.object.etag)
		addUnlessEmpty(&question, "If-Modified-Since", v.object.modified)
	}
	start, aligned := v.firstPart()
	if aligned {
		askForPart(&question, start)
	}
	v.ask(question)

	switch status := x.Response.Status; {
	case v.answerDespiteError():
	case x.Failure != nil:
		v.claim.release()
	case status == http.StatusNotModified && validates:
		v.revalidated()
	case status == http.StatusPartialContent && aligned:
		if !v.fillFromPart(start) {
			v.notePassing()
			v.proxy.Drop()
			v.ask(x.Request.Header)
			v.relay()
		}
	case v.request.head || !storableStatus(status) && status != http.StatusTooManyRequests:
		v.relay()
	case !v.fillFromWhole():
		if v.found && status < http.StatusInternalServerError && !v.request.credentials {
			v.discard(v.object.id)
		}
		v.notePassing()
		v.relay()
	}
}

// ask sends the request with another header. Later phases see the client's.
func (v *Visit) ask(question exchange.Header) {
	v.asked = time.Now()
	v.stamp = v.cache.Purges.Stamp(v.asked)
	header := v.x.Request.Header
	v.x.Request.Header = question
	v.proxy.Fetch()
	v.x.Request.Header, v.now = header, time.Now()
}

func addUnlessEmpty(h *exchange.Header, name string, value []byte) {
	if len(value) > 0 {
		h.Add([]byte(name), value)
	}
}

// firstPart returns where the part starts in which the request's range does, if the origin is to be asked for that part.
func (v *Visit) firstPart() (start int64, ok bool) {
	wanted, ok := parseRange(v.request.ranges)
	if !ok || wanted.start < 0 || v.request.ifRange != nil || v.passing || v.request.credentials {
		return 0, false
	}
	return wanted.start - wanted.start%partSize, true
}

func askForPart(question *exchange.Header, start int64) {
	question.DeleteFunc(isRange)
	question.Add([]byte("Range"), fmt.Appendf(nil, "bytes=%d-%d", start, start+partSize-1))
}

func (v *Visit) mayStore() bool {
	return !v.strayed && !directivesOf(v.x.Request.Header, cacheControl).noStore
}

// answerDespiteError acts on stale-if-error, and reports whether it did.
func (v *Visit) answerDespiteError() bool {
	x, code := v.x, 0
	if x.Failure == nil {
		code = x.Response.Status
	}
	failed := x.Failure != nil && x.Failure.Blame == exchange.BlameOrigin ||
		code == http.StatusInternalServerError || code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout
	if !failed || !v.found {
		return false
	}
	stale := v.resource.Policy.staleness(&v.object, v.now)
	if stale >= v.object.ifError || v.isPurged(&v.object) {
		return false
	}
	v.notePassing()
	v.proxy.Drop()
	x.Failure = nil
	v.status = status{result: telemetry.CacheStale, forwarded: "stale", originStatus: code, stale: stale}
	if !v.answerStored() {
		v.forward()
	}
	return true
}

// revalidated answers with the stored body, under the header that a 304 has brought up to date.
func (v *Visit) revalidated() {
	old := v.object
	o, shareable := v.describe(old.status, old.reason, old.updatedBy(v.x.Response.Header))
	o.id, o.length, o.body = old.id, old.length, old.body
	o.traits |= old.traits & resumable
	switch {
	case !shareable || !bytes.Equal(o.vary, old.vary):
		v.discard(old.id)
		v.notePassing()
	case v.mayStore():
		v.store(&o)
	}
	v.claim.release()
	cookies := v.cookies()
	v.proxy.Drop()
	v.object = o
	v.status = status{result: telemetry.CacheRevalidated, forwarded: "stale", originStatus: http.StatusNotModified}
	if !v.answerStored() {
		v.forward()
		return
	}
	cookies.addTo(&v.x.Response.Header)
}

// cookies copies those of the origin's answer, which are for this client alone.
func (v *Visit) cookies() (copied fields) {
	for _, f := range v.x.Response.Header {
		if isCookie(f) {
			copied = copied.with(f.Name, f.Value)
		}
	}
	return copied
}

// fillFromWhole reports whether the origin's answer is one to store.
func (v *Visit) fillFromWhole() bool {
	r := &v.x.Response
	o, shareable := v.describe(r.Status, r.Reason, r.Header)
	if o.length = r.Length; r.Body == nil {
		o.length = 0
	}
	if r.Status == http.StatusOK && o.inParts() && strongValidator(r.Header) != nil && exchange.EqualFold(valueOf(r.Header, "Accept-Ranges"), "bytes") {
		o.traits |= resumable
	}
	return shareable && (o.has(resumable) || o.length <= maxWhole) && v.fill(o, span{0, o.length})
}

// fillFromPart reports whether the origin's 206 is the part that was asked for, and one to store.
func (v *Visit) fillFromPart(start int64) bool {
	r := &v.x.Response
	got, length, ok := parseContentRange(valueOf(r.Header, "Content-Range"))
	r.Header.Delete("Content-Range")
	o, shareable := v.describe(http.StatusOK, nil, r.Header)
	if o.length = length; o.inParts() && strongValidator(r.Header) != nil {
		o.traits |= resumable
	}
	return ok && shareable && r.Body != nil && got == partAt(start, length) && (o.has(resumable) || !o.inParts()) && v.fill(o, got)
}

// fill answers with o, whose bytes in coming the origin is sending, and stores them as they pass.
func (v *Visit) fill(o record, coming span) bool {
	if !v.resource.Policy.worthKeeping(&o, v.now) {
		return false
	}
	if !v.mayStore() {
		v.claim.release() // one client's wish says nothing of the resource
		return false
	}
	source, cookies := v.x.Response.Body, v.cookies()
	o.id = newID()
	v.object, v.status.stored = o, true
	wanted := v.writeHead()
	cookies.addTo(&v.x.Response.Header)
	if source == nil {
		v.store(&v.object)
		return true
	}
	v.body = &body{visit: v, wanted: wanted, unstored: true, keeps: true}
	v.x.Response.Body = v.body
	v.body.receive(source, coming)
	switch {
	case o.has(resumable):
		v.body.publish()
	case o.inParts() && wanted.end < o.length:
		// The rest will not be read, and could not be asked for.
		v.body.keeps, v.status.stored = false, false
		v.body.claim.release()
		v.claim.release()
	}
	v.body.pause()
	return true
}
