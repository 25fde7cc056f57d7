package httpcache

import (
	"encoding/binary"
	"time"

	"lintel/proxy/exchange"
)

const recordVersion = 1

type kind uint8

const (
	objectKind    kind = iota + 1
	indexKind          // id is the variants' generation, and body lists their keys, oldest first
	tombstoneKind      // all that is left of an invalidated resource
	passKind           // says that the last answer could not be shared
)

type traits uint8

const (
	public         traits = 1 << iota // may answer a request that has credentials
	alwaysValidate                    // no-cache
	resumable                         // a missing part can be asked for by range
)

// record is a view of what is on the shelf. Times are in Unix nanoseconds.
type record struct {
	kind   kind
	traits traits
	status int
	id     uint64
	length int64 // exchange.UnknownLength only while it is being filled

	invalidated int64 // when the resource last was; what was asked for before then is not stored
	received    int64
	born        int64 // received, less the age that it had then

	lifetime                   time.Duration // as the origin stated it, or unstated
	whileRevalidating, ifError time.Duration

	stamp, tags    []byte // for purges
	vary           []byte // lower-case names, each followed by a comma
	etag, modified []byte
	reason         []byte
	shown, hidden  fields // hidden are for the cache, and not for clients
	body           []byte // all of it, unless it is in parts
}

func (r *record) has(t traits) bool { return r.traits&t != 0 }

func (r *record) inParts() bool { return r.length > partSize }

// head is all but the body, which follows it.
func (r *record) head() []byte {
	b := []byte{recordVersion, byte(r.kind), byte(r.traits)}
	for _, n := range [...]int64{
		int64(r.status), int64(r.id), r.length, r.invalidated, r.received, r.born,
		int64(r.lifetime), int64(r.whileRevalidating), int64(r.ifError),
	} {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	for _, text := range [...][]byte{r.stamp, r.tags, r.vary, r.etag, r.modified, r.reason, r.shown, r.hidden} {
		b = appendText(b, text)
	}
	return b
}

// read reports whether b is a record. r then points into b.
func (r *record) read(b []byte) bool {
	const start, numbers = 3, 9
	if len(b) < start+8*numbers || b[0] != recordVersion {
		return false
	}
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(b[start+8*i:])) }
	r.kind, r.traits = kind(b[1]), traits(b[2])
	r.status, r.id, r.length = int(number(0)), uint64(number(1)), number(2)
	r.invalidated, r.received, r.born = number(3), number(4), number(5)
	r.lifetime, r.whileRevalidating, r.ifError = time.Duration(number(6)), time.Duration(number(7)), time.Duration(number(8))
	rest := b[start+8*numbers:]
	for _, text := range [...]*[]byte{&r.stamp, &r.tags, &r.vary, &r.etag, &r.modified, &r.reason, (*[]byte)(&r.shown), (*[]byte)(&r.hidden)} {
		var ok bool
		if *text, rest, ok = cutText(rest); !ok {
			return false
		}
	}
	r.body = rest
	return r.kind != objectKind || r.inParts() || int64(len(rest)) == r.length
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(text))), text...)
}

func cutText(b []byte) (text, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	n, b := int(binary.LittleEndian.Uint32(b)), b[4:]
	if n > len(b) {
		return nil, nil, false
	}
	return b[:n:n], b[n:], true
}

// fields is a header as it is stored.
type fields []byte

func (f fields) with(name, value []byte) fields { return appendText(appendText(f, name), value) }

// addTo copies no text.
func (f fields) addTo(h *exchange.Header) {
	for len(f) > 0 {
		name, rest, _ := cutText(f)
		value, rest, ok := cutText(rest)
		if f = rest; ok {
			h.Add(name, value)
		}
	}
}
