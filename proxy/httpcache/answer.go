package httpcache

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/telemetry"
)

// answerStored answers with the object. If it lacks parts that are not to be had, it forgets it and reports false.
func (v *Visit) answerStored() bool {
	o, r := &v.object, &v.x.Response
	wanted := v.writeHead()
	if len(o.body) > smallObject {
		v.proxy.Spend(readCost, len(o.body))
	}
	switch {
	case wanted.start == wanted.end:
		return true
	case o.inParts():
		b := &body{visit: v, wanted: wanted, keeps: v.mayStore()}
		v.body = b
		if err := b.prepare(); errors.Is(err, errPartLost) {
			b.close()
			v.discard(o.id)
			v.proxy.Drop()
			v.body, v.found, v.status = nil, false, status{result: telemetry.CacheMiss, forwarded: "partial"}
			return false
		}
		if b.source != nil && v.status.result == telemetry.CacheHit {
			v.status = status{result: telemetry.CacheMiss, forwarded: "partial", stored: b.keeps}
		}
		r.Body = b
	default:
		v.small.Rest, r.Body = o.body[wanted.start:wanted.end], &v.small
	}
	if r.Status != http.StatusPartialContent {
		v.storedID = o.id
	}
	return true
}

// writeHead makes the reply's head from the object, and returns which of its bytes are to follow.
func (v *Visit) writeHead() span {
	x, o, r := v.x, &v.object, &v.x.Response
	r.Reset()
	r.Status, r.Reason, r.Length = o.status, o.reason, o.length
	if o.status == http.StatusNoContent {
		r.Length = exchange.UnknownLength
	}
	o.shown.addTo(&r.Header)
	filling := v.status.stored
	if age := v.resource.Policy.ageOf(o, v.now); !filling || age >= time.Second {
		seconds := x.Keep(strconv.AppendInt(x.Scratch(), int64(age/time.Second), 10))
		r.Header.Add(x.Text("Age"), seconds)
	}
	switch {
	case v.request.conditional && !filling && o.status/100 == 2 && hasAlready(x.Request.Header, r.Header):
		r.Status, r.Reason, r.Length = http.StatusNotModified, nil, exchange.UnknownLength
		r.Header.DeleteFunc(func(f exchange.Field) bool {
			return isOneOf(f.Name, "Content-Type", "Content-Language", "Content-Encoding")
		})
		return span{}
	case v.request.head:
		return span{}
	case o.length == exchange.UnknownLength:
		return span{0, maxOffset}
	}
	if asked, ok := parseRange(v.request.ranges); ok && o.status == http.StatusOK && v.rangeHolds() {
		return v.narrow(asked.within(o.length))
	}
	return span{0, o.length}
}

func (v *Visit) rangeHolds() bool {
	return v.request.ifRange == nil || len(v.request.ifRange) > 0 && bytes.Equal(v.request.ifRange, strongValidator(v.x.Response.Header))
}

// narrow turns the reply into a 206, or into a 416.
func (v *Visit) narrow(wanted span) span {
	x, r := v.x, &v.x.Response
	b := append(x.Scratch(), "bytes "...)
	if wanted.start < wanted.end {
		r.Status = http.StatusPartialContent
		b = strconv.AppendInt(append(strconv.AppendInt(b, wanted.start, 10), '-'), wanted.end-1, 10)
	} else {
		r.Reset() // or a cache that follows might keep it for as long as the object
		r.Status, wanted, b = http.StatusRequestedRangeNotSatisfiable, span{}, append(b, '*')
	}
	value := x.Keep(strconv.AppendInt(append(b, '/'), v.object.length, 10))
	r.Header.Delete("Content-Range")
	r.Header.Add(x.Text("Content-Range"), value)
	r.Reason, r.Length = nil, wanted.end-wanted.start
	return wanted
}
