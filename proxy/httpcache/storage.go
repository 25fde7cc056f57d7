package httpcache

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"time"

	"lintel/proxy/httpcache/purge"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/telemetry"
)

const (
	maxVariants = 32
	// passTime is how long requests do not wait for each other, after an answer that could not be shared.
	passTime = 2 * time.Minute
	// writeCost is what it takes to store a record, and a nanosecond for each byte.
	writeCost = 100 * time.Microsecond
	// readCost is what it takes to read a part, or an object over smallObject, however little of it is sent.
	readCost, smallObject = 100 * time.Microsecond, 64 << 10
)

// lookUp finds the object that the request selects, fresh or not, and notes why it would be forwarded.
func (v *Visit) lookUp() {
	v.key, v.status = v.primary, status{result: telemetry.CacheMiss, forwarded: "uri-miss"}
	v.load()
	if v.object.kind == indexKind {
		v.key, v.status.forwarded = v.variantKey(&v.object), "vary-miss"
		v.load()
	}
	switch o := &v.object; {
	case o.kind != objectKind:
	case v.isPurged(o):
		v.status.forwarded = "uri-miss"
	case v.request.credentials && !o.has(public):
		v.status.forwarded = "request"
	default:
		v.found, v.status.forwarded = true, "stale"
	}
}

func (v *Visit) load() {
	v.letGo()
	if v.held, v.holding = v.cache.Shelf.Get(v.key); !v.holding || !v.object.read(v.held.Bytes()) {
		v.object.kind = 0
	}
}

func (v *Visit) letGo() {
	if v.holding {
		v.held.Release()
	}
	v.holding, v.found = false, false
}

func (v *Visit) isPurged(o *record) bool {
	object := purge.Object{Tenant: v.primary.Tenant, Host: v.resource.Host, Path: v.resource.Target, Tags: o.tags}
	stamp, profile := purge.ReadStamp(o.stamp), v.resource.Author.profile
	return v.cache.Purges.Voids(object, stamp, v.now) ||
		profile != 0 && v.cache.Purges.Voids(purge.Object{Tenant: profile, Tags: o.tags}, stamp, v.now)
}

// peek returns a copy of a record, without the body if it is an object. Its kind is 0 if there is none.
func (v *Visit) peek(key shelf.Key) record {
	held, ok := v.cache.Shelf.Get(key)
	if !ok {
		return record{}
	}
	defer held.Release()
	var r record
	if !r.read(held.Bytes()) {
		return record{}
	}
	copied := record{kind: r.kind, id: r.id, invalidated: r.invalidated, received: r.received}
	if r.kind == indexKind {
		copied.vary, copied.body = bytes.Clone(r.vary), bytes.Clone(r.body)
	}
	return copied
}

func (v *Visit) put(key shelf.Key, head, body []byte) bool {
	v.proxy.Spend(writeCost+time.Duration(len(body)), 0)
	return v.cache.Shelf.Put(key, head, body) == nil
}

func (v *Visit) putRecord(key shelf.Key, r *record) bool {
	return v.put(key, r.head(), r.body)
}

// store makes o the answer to the request, unless the resource was invalidated while o was on its way.
func (v *Visit) store(o *record) {
	defer v.claim.release()
	if v.passing {
		v.cache.Shelf.Delete(v.passKey())
	}
	before := v.peek(v.primary)
	if o.invalidated = before.invalidated; o.invalidated > v.asked.UnixNano() && o.invalidated <= time.Now().UnixNano() {
		return
	}
	if len(o.vary) == 0 {
		v.key = v.primary
		v.putRecord(v.key, o)
		return
	}
	index := before
	if index.kind != indexKind || !bytes.Equal(index.vary, o.vary) {
		index = record{kind: indexKind, id: newID(), invalidated: before.invalidated, vary: o.vary}
	}
	if v.key = v.variantKey(&index); v.putRecord(v.key, o) && v.enlist(&index) {
		// Not over an invalidation that came while the variant was being written.
		if now := v.peek(v.primary); now.invalidated == before.invalidated {
			v.putRecord(v.primary, &index)
		}
	}
}

// enlist adds the request's variant to an index, in place of the oldest if need be, and reports whether it is new.
func (v *Visit) enlist(index *record) bool {
	const size = len(v.key.Sum)
	for sum := range slices.Chunk(index.body, size) {
		if bytes.Equal(sum, v.key.Sum[:]) {
			return false
		}
	}
	if len(index.body) >= maxVariants*size {
		v.cache.Shelf.Delete(shelf.Key{Tenant: v.key.Tenant, Sum: [size]byte(index.body)})
		index.body = index.body[size:]
	}
	index.body = append(index.body, v.key.Sum[:]...)
	return true
}

// discard removes the request's object, unless another has taken its place.
func (v *Visit) discard(id uint64) {
	if now := v.peek(v.key); now.kind == objectKind && now.id == id {
		v.cache.Shelf.Delete(v.key)
	}
}

func newID() uint64 { return rand.Uint64() | 1 }

func (v *Visit) isPassing() bool {
	note := v.peek(v.passKey())
	return note.kind == passKind && time.Duration(v.now.UnixNano()-note.received).Abs() < passTime
}

// notePassing tells those who wait for this request, and those who come later, to ask for themselves.
func (v *Visit) notePassing() {
	if v.claim.held() {
		v.passing = v.putRecord(v.passKey(), &record{kind: passKind, received: v.now.UnixNano()})
		v.claim.release()
	}
}

// invalidate follows a request that may have changed its target, or what its answer points to (RFC 9111, 4.4).
func (v *Visit) invalidate() {
	x := v.x
	if v.cache.Shelf == nil || x.Failure != nil || x.Response.Status >= http.StatusBadRequest ||
		isOneOf(x.Request.Method, http.MethodOptions, http.MethodTrace) {
		return
	}
	v.bury(v.keyOf(&v.resource))
	for _, field := range [...]string{"Location", "Content-Location"} {
		if target, ok := v.targetOf(valueOf(x.Response.Header, field)); ok {
			if other, cached := v.proxy.Locate(target); cached {
				v.bury(v.keyOf(&other))
			}
		}
	}
}

// bury makes a resource and all its variants unreachable, and voids a fill that is under way.
func (v *Visit) bury(key shelf.Key) {
	claim, idle := v.cache.Shelf.Claim(key)
	if idle {
		claim.Release()
	}
	known := v.cache.Shelf.Has(key)
	v.cache.Shelf.Delete(key) // only this reaches a copy that another worker has in memory alone
	if known || !idle {
		v.putRecord(key, &record{kind: tombstoneKind, invalidated: time.Now().UnixNano()})
	}
}

// targetOf resolves a reference, if it stays on the request's host.
func (v *Visit) targetOf(reference []byte) ([]byte, bool) {
	if len(reference) == 0 {
		return nil, false
	}
	base, err := url.Parse(v.x.Scheme() + "://" + string(v.x.Request.Authority) + string(v.resource.Target))
	if err != nil {
		return nil, false
	}
	other, err := base.Parse(string(reference))
	if err != nil || other.Host != base.Host {
		return nil, false
	}
	return []byte(other.RequestURI()), true
}
