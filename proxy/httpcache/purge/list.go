package purge

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/tenant/urlpath"
	"lintel/proxy/route"
)

// Purge voids the responses, stamped before Index, that have one of its paths or tags.
type Purge struct {
	Index uint64
	// Hosts, if there are any, hold it to those. They are normalised, and may begin with "*.".
	Hosts []string
	// Paths begin with "/". One that ends with "*" is a prefix.
	Paths []string
	Tags  []string
}

// list is a tenant's purges, in its file and in memory alike, so that it is searched without parsing.
// It holds only hashes: two names that share one are purged together.
//
//	checksum, floor (the index before which all is void)
//	a bit for each length that a prefix has
//	key, index; in the order of the keys
type list []byte

const (
	// comparedPath is how much of a decoded path counts. A longer one is purged as a prefix.
	comparedPath = 511

	floorAt   = 8
	lengthsAt = 16
	entriesAt = lengthsAt + (comparedPath+1)/8
	entrySize = 16
)

// digest is FNV-1a without case. It takes a byte at a time, so a path yields all its prefixes' in one pass.
type digest uint64

const emptyDigest digest = 14695981039346656037

func (d digest) with(c byte) digest {
	if 'A' <= c && c <= 'Z' {
		c += 'a' - 'A'
	}
	return (d ^ digest(c)) * 1099511628211
}

func (d digest) withAll(text []byte) digest {
	for _, c := range text {
		d = d.with(c)
	}
	return d
}

// The kinds of name.
const (
	exactKind  = '='
	prefixKind = '*'
	tagKind    = '#'
)

func keyOf(kind byte, name, host digest) uint64 { return uint64(name.with(kind) ^ host) }

// decode takes a path's first byte. Undoing every escape equates all that routes do, and more.
func decode(path []byte) (byte, []byte) {
	if c, escaped := urlpath.Unescape(path); escaped {
		return c, path[len("%00"):]
	}
	return path[0], path[1:]
}

func withoutQuery(target []byte) []byte {
	if i := bytes.IndexAny(target, "?#"); i >= 0 {
		return target[:i]
	}
	return target
}

func makeList(floor uint64, purges []Purge) list {
	l, indexes := make(list, entriesAt), map[uint64]uint64{}
	for _, p := range purges {
		hosts := p.Hosts
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		add := func(kind byte, name digest) {
			for _, host := range hosts {
				key := keyOf(kind, name, emptyDigest.withAll([]byte(host)))
				indexes[key] = max(indexes[key], p.Index)
			}
		}
		for _, path := range p.Paths {
			add(l.admit(path))
		}
		for _, tag := range p.Tags {
			add(tagKind, emptyDigest.withAll([]byte(tag)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(indexes)) {
		l = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(l, key), indexes[key])
	}
	binary.LittleEndian.PutUint64(l[floorAt:], floor)
	binary.LittleEndian.PutUint64(l, xxhash.Sum64(l[floorAt:]))
	return l
}

// admit names a purge's path, and notes its length if it is a prefix.
func (l list) admit(pattern string) (kind byte, name digest) {
	path, _ := route.Resolve(nil, withoutQuery([]byte(pattern))) // no response has a path that it refuses
	path, isPrefix := bytes.CutSuffix(path, []byte("*"))
	name, length := emptyDigest, 0
	for ; len(path) > 0 && length < comparedPath; length++ {
		var c byte
		c, path = decode(path)
		name = name.with(c)
	}
	if !isPrefix && len(path) == 0 {
		return exactKind, name
	}
	l[lengthsAt+length/8] |= 1 << (length % 8)
	return prefixKind, name
}

func (l list) sound() bool { return len(l) >= entriesAt && l.word(0) == xxhash.Sum64(l[floorAt:]) }

func (l list) word(at int) uint64 { return binary.LittleEndian.Uint64(l[at:]) }

// indexOf returns 0 for a key that has not been purged.
func (l list) indexOf(key uint64) uint64 {
	count := (len(l) - entriesAt) / entrySize
	i := sort.Search(count, func(i int) bool { return l.word(entriesAt+i*entrySize) >= key })
	if i == count || l.word(entriesAt+i*entrySize) != key {
		return 0
	}
	return l.word(entriesAt + i*entrySize + 8)
}

// covers reports whether a purge after an index names the object.
func (l list) covers(o Object, after uint64) bool {
	if l.word(floorAt) > after {
		return true
	}
	parent := o.Host[max(bytes.IndexByte(o.Host, '.'), 0):]
	hosts := [...]digest{emptyDigest, emptyDigest.withAll(o.Host), emptyDigest.with('*').withAll(parent)}
	has := func(kind byte, name digest) bool {
		return slices.ContainsFunc(hosts[:], func(host digest) bool { return l.indexOf(keyOf(kind, name, host)) > after })
	}

	name, path := emptyDigest, withoutQuery(o.Path)
	for length := 1; len(path) > 0 && length <= comparedPath; length++ {
		var c byte
		c, path = decode(path)
		if name = name.with(c); l[lengthsAt+length/8]&(1<<(length%8)) != 0 && has(prefixKind, name) {
			return true
		}
	}
	if len(path) == 0 && has(exactKind, name) {
		return true
	}
	for tags := o.Tags; len(tags) > 0; {
		end := slices.IndexFunc(tags, func(c byte) bool { return c == ',' || c <= ' ' })
		if end < 0 {
			end = len(tags)
		}
		if end > 0 && has(tagKind, emptyDigest.withAll(tags[:end])) {
			return true
		}
		tags = tags[min(end+1, len(tags)):]
	}
	return false
}
